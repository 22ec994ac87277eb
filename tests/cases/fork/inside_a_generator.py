# exit: 0
# calls: leaf=4 split=1 drive=1
"""Parent and child both resume the generator that forked, and both run to the end."""

import os


def leaf():
    return 1


def split():
    yield os.fork()
    yield leaf()


def drive():
    pid, _ = split()
    return pid


if drive():
    print(os.wait()[1])
leaf()
