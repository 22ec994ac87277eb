# exit: 0
# calls: leaf=4
"""Threads get the program's hooks, and a hook that raises is removed."""

import sys
import threading


def leaf():
    return 1


def note(frame, event, argument):
    if frame.f_code is leaf.__code__:
        print(event)


def refuse(frame, event, argument):
    if event == "return":
        raise LookupError
    return refuse


for install in (threading.settrace, threading.setprofile):
    install(note)
    thread = threading.Thread(target=leaf)
    thread.start()
    thread.join()
    install(None)
try:
    sys.settrace(refuse)
    leaf()
except LookupError:
    print(sys.gettrace(), leaf())
