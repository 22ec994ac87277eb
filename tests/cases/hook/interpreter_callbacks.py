# exit: 1
# calls: leaf=5
"""The interpreter calls back: to collect, to display, to break and to report errors."""

import gc
import sys
import weakref


def leaf():
    return 1


class Faulty:
    def __del__(self):
        raise ValueError


def callback(*unused):
    leaf()


sys.displayhook = sys.breakpointhook = sys.unraisablehook = sys.excepthook = callback
exec(compile("1", "<typed>", "single"))
breakpoint()
Faulty()
cycle = {"self": lambda: None}
cycle["self"].owner = cycle
watcher = weakref.ref(cycle["self"], callback)
del cycle
gc.collect()
raise RuntimeError
