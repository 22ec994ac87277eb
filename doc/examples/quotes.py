"""Prices 20 parcels with asyncio. The sleeps stand for other services."""

import asyncio
import time


async def ask_carrier(carrier: str, parcel: int) -> int:
    await asyncio.sleep(0.5 if (carrier, parcel) == ("sea", 13) else 0.02)
    return len(carrier) + parcel


async def quote(parcel: int) -> int:
    prices = await asyncio.gather(ask_carrier("air", parcel), ask_carrier("sea", parcel))
    return min(prices)


def write_report(prices: list[int]) -> None:
    time.sleep(0.2)


async def save(prices: list[int]) -> None:
    write_report(prices)


async def main() -> None:
    prices = [await quote(parcel) for parcel in range(20)]
    await save(prices)


asyncio.run(main())
