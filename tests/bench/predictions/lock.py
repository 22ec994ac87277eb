"""Three threads and a contended lock"""

import time
from threading import Lock, Thread

from work import SCALE, digest, run_all


def target():
    digest(10 * SCALE)


def other():
    digest(2)
    time.sleep(0.01)


def worker(lock):
    for _ in range(40):
        other()
        with lock:
            target()


shared = Lock()
run_all([Thread(target=worker, args=[shared]) for _ in range(3)])
