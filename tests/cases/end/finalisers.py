# exit: 1
# calls: leaf=4 pending=1 Last.__del__=1
"""sys.exit() with a message; then finalisers run as the interpreter is taken apart."""

import sys
import weakref


def leaf():
    return 1


class Last:
    def __del__(self, leaf=leaf):
        leaf()


def pending(leaf=leaf):
    try:
        yield leaf()
    finally:
        leaf()


last = Last()
generator = pending()
next(generator)
weakref.finalize(last, leaf)
sys.exit("goodbye")
