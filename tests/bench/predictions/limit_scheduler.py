"""Short turns at a lock, with more threads ready than cores"""

from threading import Lock, Thread

from work import SCALE, digest, run_all


def target():
    digest(10 * SCALE)


def other():
    digest(8)


def worker(lock):
    for _ in range(40):
        other()
        with lock:
            target()


shared = Lock()
run_all([Thread(target=worker, args=[shared]) for _ in range(3)])
