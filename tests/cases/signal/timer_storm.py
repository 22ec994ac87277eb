# exit: 0
# calls: leaf=50000
"""A profiling timer interrupts calls, and then an alarm ends a blocked read."""

import os
import signal


def leaf():
    return 1


def time_out(number, frame):
    signal.signal(number, lambda *unused: None)
    raise TimeoutError


signal.signal(signal.SIGPROF, lambda *unused: None)
signal.setitimer(signal.ITIMER_PROF, 0.0001, 0.0001)
print(sum(leaf() for _ in range(50000)))
signal.setitimer(signal.ITIMER_PROF, 0)

signal.signal(signal.SIGALRM, time_out)
reader, writer = os.pipe()
try:
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)  # the first may come just before the read
    os.read(reader, 1)
except TimeoutError:
    print("timed out")
signal.setitimer(signal.ITIMER_REAL, 0)
