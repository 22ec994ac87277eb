"""The parts of a web service, as phases. The last mixes tiny calls finely with longer C calls."""

import ast
import asyncio
import contextlib
import fractions
import hashlib
import inspect
import io
import json
import logging
import textwrap
import urllib.parse

import numpy

ORDERS = [{"id": n, "tags": ["new", "gift"], "price": n / 7} for n in range(400)]
SYNTAX = ast.parse(inspect.getsource(textwrap))
BLOCK = bytes(20000)
LOG = logging.Logger("orders")
LOG.addHandler(logging.StreamHandler(io.StringIO()))


def phase_urls():
    for n in range(600):
        urllib.parse.parse_qs(urllib.parse.urlencode({"item": n, "note": "a b&c"}))


def phase_logging():
    for n in range(600):
        LOG.warning("order %d of %s", n, "shop")


def phase_json():
    for _ in range(12):
        json.loads(json.dumps(ORDERS))


def phase_syntax_trees():
    for _ in range(3):
        ast.unparse(SYNTAX)


def phase_fractions():
    sum(fractions.Fraction(n % 9, 1 + n % 7) for n in range(3000))


async def fetch(depth):
    return await fetch(depth - 1) if depth else await asyncio.sleep(0)


async def gather():
    await asyncio.gather(*(fetch(3) for _ in range(500)))


def phase_tasks():
    asyncio.run(gather())


@contextlib.contextmanager
def transaction():
    yield


def phase_context_managers():
    for _ in range(5000):
        with transaction():
            pass


def phase_small_arrays():
    values = numpy.arange(16.0)
    for _ in range(1500):
        numpy.sqrt(values).sum()


def check(n):
    return n % 3 == 0


def phase_checks_and_hashes():
    for _ in range(200):
        for n in range(200):
            check(n)
        hashlib.md5(BLOCK).digest()
