"""A ThreadPoolExecutor with a slow submitter"""

from concurrent.futures import ThreadPoolExecutor

from work import SCALE, digest


def target():
    digest(30 * SCALE)


def submit(executor):
    target()
    return executor.submit(digest, 20)


with ThreadPoolExecutor(2) as pool:
    backlog = [pool.submit(digest, 20) for _ in range(4)]
    for future in backlog + [submit(pool) for _ in range(40)]:
        future.result()
