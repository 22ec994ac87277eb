"""asyncio tasks that compute and sleep"""

import asyncio

from work import SCALE, compute


def target():
    compute(12 * SCALE)


async def client():
    for _ in range(20):
        target()
        await asyncio.sleep(0.03)


async def main():
    await asyncio.gather(*(client() for _ in range(5)))


asyncio.run(main())
