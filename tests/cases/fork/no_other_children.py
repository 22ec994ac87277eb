# exit: 0
# calls: leaf=2
"""wait() and SIGCHLD tell of the program's own children, and of no others."""

import importlib
import os
import signal


def leaf():
    return 1


signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
importlib.import_module("decimal").Decimal(leaf()).sqrt()
print(signal.sigpending(), len(os.listdir("/proc/self/task")), os.listdir("/proc/self/fd"))
try:
    os.wait()
except ChildProcessError:
    print("no children", leaf())
