"""asyncio clients that await a timer and a pool"""

import asyncio
import time

from work import SCALE, compute


async def step():
    await asyncio.sleep(0.02 * SCALE)


async def target():
    await asyncio.gather(step(), step())
    await asyncio.to_thread(time.sleep, 0.02 * SCALE)


async def client():
    for _ in range(20):
        await target()
        compute(2)
        await asyncio.sleep(0.01)


async def main():
    await asyncio.gather(*(client() for _ in range(3)))


asyncio.run(main())
