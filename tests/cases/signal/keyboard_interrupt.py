# exit: 130
# calls: leaf=2 wait=1
"""An uncaught KeyboardInterrupt unwinds, runs atexit, and ends the process by SIGINT."""

import atexit
import signal


def leaf():
    return 1


def wait():
    try:
        signal.raise_signal(signal.SIGINT)
    finally:
        leaf()


signal.signal(signal.SIGINT, signal.default_int_handler)
atexit.register(leaf)
wait()
