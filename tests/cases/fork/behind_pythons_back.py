# exit: 0
# calls: leaf=4
"""libc's fork, and then the bare system call, which runs no handler at all."""

import ctypes
import os


def leaf():
    return 1


# aarch64 has only clone, which takes the signal to send at the end.
SYS_FORK, SIGNAL = {"x86_64": (57, 0), "aarch64": (220, 17)}[os.uname().machine]

libc = ctypes.PyDLL(None)
for fork in (libc.fork, lambda: libc.syscall(SYS_FORK, SIGNAL, None, None, None, None)):
    if not fork():
        os._exit(leaf())
    print(os.wait()[1], leaf())
