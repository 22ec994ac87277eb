# exit: 0
# calls: leaf=9 work=3
"""cProfile, trace and tracemalloc each see the program, and nothing of xtrace."""

import cProfile
import trace
import tracemalloc


def leaf():
    return 1


def work():
    return leaf() + leaf() + leaf()


profiler = cProfile.Profile()
profiler.runcall(work)
print(sorted((getattr(row.code, "co_name", ""), row.callcount) for row in profiler.getstats()))

tracer = trace.Trace(trace=False)
tracer.runfunc(work)
print(sorted(tracer.results().counts.items()))

tracemalloc.start()
work()
tracemalloc.stop()
