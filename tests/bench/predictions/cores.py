"""Four processes on two cores"""

from multiprocessing import Process

from work import SCALE, compute, run_all


def target():
    compute(900 * SCALE)


def other():
    compute(450)


if __name__ == "__main__":
    run_all([Process(target=function) for function in (target, other, other, other)])
