import asyncio

KNOWN = {"EUR": 1.0, "USD": 1.1}


async def fetch_rate(currency):
    await asyncio.sleep(0.4)  # The slow request: this stands for a call to a bank.
    return 0.9


async def convert(cents, currency):
    rate = KNOWN.get(currency) or await fetch_rate(currency)
    return cents * rate / 100
