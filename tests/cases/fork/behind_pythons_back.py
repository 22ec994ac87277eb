# exit: 0
# calls: leaf=4
"""libc's fork, and then the bare system call, which runs no handler at all."""

import ctypes
import os


def leaf():
    return 1


SYS_FORK = 57

libc = ctypes.PyDLL(None)
for fork in (libc.fork, lambda: libc.syscall(SYS_FORK)):
    if not fork():
        os._exit(leaf())
    print(os.wait()[1], leaf())
