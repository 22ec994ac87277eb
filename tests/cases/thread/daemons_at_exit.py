# exit: 0
# calls: leaf=2 spin=1 block=1
"""One daemon thread is making calls, and one is blocked, when the interpreter ends."""

import threading


def leaf():
    return 1


def tick():
    pass


def spin():
    leaf()
    ready.wait()
    while True:
        tick()


def block():
    leaf()
    ready.wait()
    threading.Event().wait()


ready = threading.Barrier(3)
for body in (spin, block):
    threading.Thread(target=body, daemon=True).start()
ready.wait()
