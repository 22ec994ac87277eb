# exit: 0
# calls: leaf=31 job=30
"""Threads from an executor, from a pool, from asyncio and from a timer."""

import asyncio
import concurrent.futures
import multiprocessing.pool
import threading


def leaf():
    return 1


def job(number):
    return number + leaf()


async def hand_over():
    loop = asyncio.get_running_loop()
    return await asyncio.gather(*(loop.run_in_executor(None, job, n) for n in range(10)))


with concurrent.futures.ThreadPoolExecutor(3) as executor:
    print(sum(executor.map(job, range(10))))
with multiprocessing.pool.ThreadPool(3) as pool:
    print(sum(pool.map(job, range(10))))
print(sum(asyncio.run(hand_over())))
threading.Timer(0, leaf).start()
