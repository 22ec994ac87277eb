"""Parts that are read in parallel and merged give the figures of one walk through them all."""

import collections

import forge
import pytest
from harness import record_python, succeed
from stories import call, tell


@pytest.fixture(scope="module")
def merge(build_reader):
    program = build_reader("merge")

    def figures(group, *parts):
        found = collections.defaultdict(dict)
        for line in succeed(program, group, *parts).stdout.splitlines():
            table, name, numbers = line.split("\t")
            found[table][name] = [int(number) for number in numbers.split()]
        return found

    return figures


def tables(figures):
    return figures["all"], figures["row"], figures["node"]


def work(count, scale):
    return call(
        "work", 50, *[call("step", scale * (n + 1), call("work", 10)) for n in range(count)]
    )


# A histogram keeps up to 16 values as they are, and sorts more than that into steps.
@pytest.mark.parametrize("counts", [(3, 4), (10, 10), (5, 300), (300, 5), (300, 400)])
@pytest.mark.parametrize("group", ["function", "module", "thread", "process"])
def test_threads_add_up_to_the_trace(merge, group, counts):
    tell([work(counts[0], 700)], [call("other", 5, work(counts[1], 30))])
    tids = merge("thread", "xtrace.data")["row"]
    assert len(tids) == 2
    merged = merge(group, *[f"xtrace.data:{tid}" for tid in tids])
    assert tables(merged) == tables(merge(group, "xtrace.data"))


def test_traces_add_up_by_name(merge):
    first, second = [work(40, 100), call("a", 7)], [call("b", 9), work(3, 5000)]
    tell(first, directory="first")
    tell(second, directory="second")
    tell(first, second, directory="both")
    assert tables(merge("function", "first", "second")) == tables(merge("function", "both"))


def test_a_call_that_spans_stretches_counts_once(merge):
    tell([work(100, 10)], [work(30, 100)])
    whole = merge("function", "xtrace.data")
    merged = merge("function", *[f"xtrace.data:0:{s}" for s in ("0:1003", "1003:20007", "20007")])
    assert (merged["all"], merged["node"]) == (whole["all"], whole["node"])
    for name, row in whole["row"].items():
        assert merged["row"][name][:4] == row[:4]


def test_asyncio_tasks_of_several_threads(merge, python):
    source = """
        import asyncio, threading
        async def nap():
            for _ in range(20): await asyncio.sleep(0)
        async def main(): await asyncio.gather(nap(), nap())
        thread = threading.Thread(target=asyncio.run, args=[main()])
        thread.start()
        asyncio.run(main())
        thread.join()
        """
    record_python(python, source)
    parts = [f"xtrace.data:{tid}" for tid in merge("thread", "xtrace.data")["row"]]
    whole = merge("task", "xtrace.data")
    assert len(whole["row"]) > len(parts) == 2
    assert merge("task", *parts)["row"] == whole["row"]


def test_the_gaps_that_a_walk_finds_stay_out_of_the_trace(merge):
    tell([call("main", 5)])
    nameless = [forge.event(forge.CALL, 99, 1000), forge.event(forge.RETURN, 0, 2000)]
    with open("xtrace.data/events", "wb") as events:
        events.write(forge.chunk(nameless, 1, 0, True))
    found, in_trace = merge("function", "xtrace.data")["gaps"]["0"]
    assert (found, in_trace) == (1, 0)
