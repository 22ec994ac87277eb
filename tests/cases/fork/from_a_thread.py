# exit: 0
# calls: leaf=21 split=1
"""A thread forks while another makes calls, and each child starts a thread of its own."""

import os
import threading
import warnings


def leaf():
    return 1


def tick():
    pass


def spin():
    while not done.is_set():
        tick()


def split():
    for _ in range(10):
        if not os.fork():
            thread = threading.Thread(target=leaf)
            thread.start()
            thread.join()
            os._exit(leaf())
        print(os.wait()[1])
    done.set()


warnings.simplefilter("ignore")
done = threading.Event()
for body in (spin, split):
    threading.Thread(target=body).start()
done.wait()
leaf()
