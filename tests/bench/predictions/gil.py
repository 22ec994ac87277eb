"""Three threads that need the GIL"""

from threading import Thread

from work import SCALE, compute, run_all


def target():
    compute(600 * SCALE)


def other():
    compute(350)


run_all([Thread(target=function) for function in (target, other, other)])
