# exit: 0
# calls: leaf=4
"""Children end in exit, quick_exit, Py_Exit and the bare system call, with calls open."""

import ctypes
import os


def leaf():
    return 1


SYS_EXIT_GROUP = {"x86_64": 231, "aarch64": 94}[os.uname().machine]

libc = ctypes.PyDLL(None)
for end in (libc.exit, libc.quick_exit, libc.Py_Exit, lambda n: libc.syscall(SYS_EXIT_GROUP, n)):
    if not os.fork():
        end(leaf())
    print(os.wait()[1], flush=True)
