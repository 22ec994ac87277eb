"""An executor that would start a thread that it did not need before"""

from concurrent.futures import ThreadPoolExecutor

from work import SCALE, digest


def target():
    digest(30 * SCALE)


def submit(executor):
    target()
    return executor.submit(digest, 20)


with ThreadPoolExecutor(2) as pool:
    for future in [submit(pool) for _ in range(40)]:
        future.result()
