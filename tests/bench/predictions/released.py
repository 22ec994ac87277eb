"""Two threads in C, without the GIL"""

from threading import Thread

from work import SCALE, digest, run_all


def target():
    digest(1200 * SCALE)


def other():
    digest(750)


run_all([Thread(target=function) for function in (target, other)])
