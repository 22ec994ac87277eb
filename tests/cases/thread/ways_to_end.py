# exit: 0
# calls: leaf=4 body=3 Farewell.__del__=3
"""Threads end by sys.exit(), by an error and by an exception sent from outside."""

import ctypes
import sys
import threading


def leaf():
    return 1


class Farewell:
    def __del__(self):
        leaf()


def body(ending):
    local.farewell = Farewell()
    ending()


def spin():
    spinning.release()
    while True:
        pass


def report(failure):
    print(failure.exc_type.__name__)


threading.excepthook = report
local = threading.local()
spinning = threading.Lock()
spinning.acquire()
for ending in (sys.exit, {}.popitem, spin):
    thread = threading.Thread(target=body, args=[ending])
    thread.start()
    if ending is spin:
        spinning.acquire()
        send = ctypes.pythonapi.PyThreadState_SetAsyncExc
        send(ctypes.c_ulong(thread.ident), ctypes.py_object(TimeoutError))
    thread.join()
leaf()
