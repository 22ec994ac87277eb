# exit: 0
# calls: leaf=3 body=3
"""pthread_create starts threads that Python has never heard of."""

import ctypes


def leaf():
    return 1


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
def body(argument):
    return leaf()


libc = ctypes.CDLL(None)
for _ in range(3):
    thread, result = ctypes.c_ulong(), ctypes.c_void_p()
    libc.pthread_create(ctypes.byref(thread), None, body, None)
    libc.pthread_join(thread, ctypes.byref(result))
    print(result.value)
