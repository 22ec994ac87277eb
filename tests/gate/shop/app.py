"""A threaded program with every kind of honest variation, for regressions to be seeded in."""

import asyncio
import functools
import gc
import queue
import random
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import db


class Product:
    def __init__(self, sku):
        self.sku = sku

    def key(self):
        return self.sku

    def __hash__(self):
        return hash(self.key())

    def __eq__(self, other):
        return self.key() == other.key()

    def __lt__(self, other):
        return self.key() < other.key()


class Session:
    """Only the collector frees one, in whichever thread and function it happens to run."""

    open = weakref.WeakSet()

    def __init__(self):
        self.cycle = self
        self.open.add(self)
        weakref.finalize(self, release)

    def __del__(self):
        release()


def release():
    return "released".upper()


@functools.cache
def tax_rate(region):
    return sum(ord(letter) for letter in region) % 20


def ways_to_pay(amount, memo):
    if amount not in memo:
        memo[amount] = amount < 2 or ways_to_pay(amount - 1, memo) + ways_to_pay(amount - 2, memo)
    return memo[amount]


def price_of(product, prices):
    return prices[product.sku] * (100 + tax_rate("north"))


def checkout(cart):
    import receipts

    Session()
    prices = dict(db.query("select * from prices"))
    totals = [price_of(product, prices) for product in cart]
    return receipts.render([str(total) for total in totals])


def restock(products):
    stocked = set(products[::2])
    return [product for product in products if product not in stocked]


def rank(products):
    ranking = []
    for product in products:
        ranking.append(product.sku)
    return sorted(ranking)


class Ledger:
    def __init__(self):
        self.entries = queue.Queue()
        self.changed = threading.Condition()
        self.count = 0

    def note(self, future):
        self.entries.put(future.result())

    def keep(self):
        while self.entries.get() is not None:
            with self.changed:
                self.count += 1
                self.changed.notify_all()

    def wait_for(self, count):
        with self.changed:
            self.changed.wait_for(lambda: self.count == count)


async def ship(order):
    await asyncio.sleep(random.random() / 1000)
    return rank(order)


async def ship_all(orders):
    return await asyncio.gather(*map(ship, orders))


def main():
    gc.set_threshold(random.randrange(20, 700))
    sys.setswitchinterval(random.choice([1e-6, 1e-4, 5e-3]))
    products = sorted({Product(f"sku{number}") for number in range(200)})
    db.fill([(product.sku, 5) for product in products])
    tax_rate("north")
    orders = [products[start : start + 10] for start in range(0, len(products), 10)]

    ledger = Ledger()
    keeper = threading.Thread(target=ledger.keep)
    keeper.start()
    with ThreadPoolExecutor(4, initializer=release) as pool:
        for order in orders:
            pool.submit(checkout, order).add_done_callback(ledger.note)
        ledger.wait_for(len(orders))
    ledger.entries.put(None)
    keeper.join()

    asyncio.run(ship_all(orders))
    restock(products)
    ways_to_pay(15, {})


main()
