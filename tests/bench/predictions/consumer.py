"""A producer and a slower consumer"""

from queue import Queue
from threading import Thread

from work import SCALE, digest, run_all


def target():
    digest(12 * SCALE)


def produce(queue):
    for item in range(100):
        digest(7)
        queue.put(item)
    queue.put(None)


def consume(queue):
    while queue.get() is not None:
        target()


shared = Queue(maxsize=4)
run_all([Thread(target=function, args=[shared]) for function in (produce, consume)])
