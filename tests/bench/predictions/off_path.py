"""The hottest function is off the critical path"""

import time
from multiprocessing import Process

from work import SCALE, compute


def target():
    compute(900 * SCALE)


def fetch():
    for _ in range(5):
        time.sleep(0.16)
        compute(80)


if __name__ == "__main__":
    helper = Process(target=target)
    helper.start()
    fetch()
    helper.join()
