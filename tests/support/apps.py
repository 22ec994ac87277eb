#!/usr/bin/python3
"""Records one of the web apps in tests/apps/ on loopback, while a few clients use it.

Both apps are one shop. `shop.views.list_orders` has an N+1: `shop.views.describe` makes a query for
each of its 20 orders. One request in 200 is slow: `shop.views.quote` then waits 0.4 s in
`shop.rates.fetch_rate`.

From a shell: tests/support/apps.py django|fastapi [--requests N] [--env NAME] [RECORD OPTIONS]
"""

import argparse
import concurrent.futures
import contextlib
import http.client
import os
import re
import signal
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from harness import PATIENCE, ROOT, XTRACE, interpreter, wait_until

SERVERS = {
    "django": "gunicorn shop.wsgi --workers=2 --bind=127.0.0.1:0 --timeout=600",
    "fastapi": "uvicorn shop.views:app --loop=uvloop --host=127.0.0.1 --port=0 --no-access-log",
}
CLIENTS = 2
PAUSE = 0.005  # after each request, so that the server is idle at times
PAGE = 20
ORDERS = 200


def path_of(request):
    """Of each 200 requests, 50 list orders and 150 are quotes, of which one is slow."""
    if request % 4 == 0:
        return f"/orders/{request // 4 % (ORDERS // PAGE)}"
    return f"/quote/{1 + request % ORDERS}/{'CHF' if request % 200 == 123 else 'USD'}"


def fill_database(path):
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE shop_customer (id INTEGER PRIMARY KEY, name)")
        database.execute("CREATE TABLE shop_order (id INTEGER PRIMARY KEY, customer_id, cents)")
        for n in range(1, ORDERS + 1):
            database.execute("INSERT INTO shop_customer VALUES (?, ?)", (n, f"Customer {n}"))
            database.execute("INSERT INTO shop_order VALUES (?, ?, ?)", (n, n, 100 * n))


def fetch(port, request, pause=PAUSE):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    with contextlib.closing(connection):
        connection.request("GET", path_of(request), headers={"Connection": "close"})
        response = connection.getresponse()
        assert response.read() and response.status == 200
    time.sleep(pause)


@contextlib.contextmanager
def serving(name, command, is_quiet=True):
    """Runs `command` followed by "-m", the app's server and its options. Gives the port."""
    with tempfile.TemporaryDirectory() as scratch:
        log, database = Path(scratch, "log"), Path(scratch, "shop.db")
        fill_database(database)
        env = {
            "HOME": scratch,
            "XDG_RUNTIME_DIR": scratch,
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
            "PYTHONPATH": str(ROOT / "tests/apps" / name),
            "SHOP_DATABASE": str(database),
        }
        with log.open("w") as errors:
            server = subprocess.Popen(
                [*map(str, command), "-m", *SERVERS[name].split()],
                stderr=errors,
                env=os.environ | env,
                start_new_session=True,
            )

        def address():
            assert server.poll() is None, log.read_text()
            return re.search(r"http://127\.0\.0\.1:(\d+) ", log.read_text())

        try:
            wait_until(address)
            yield int(address()[1])
            server.terminate()
            # Once it has shut down, uvicorn raises the signal again.
            assert server.wait(PATIENCE) in (0, -signal.SIGTERM, 128 + signal.SIGTERM)
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGKILL)
                server.wait()
        assert not (is_quiet and "xtrace:" in log.read_text()), log.read_text()


def serve(name, command, requests=200):
    with serving(name, command) as port, concurrent.futures.ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(fetch, [port] * requests, range(requests)))


def record_app(name, python, *options, requests=200):
    """Leaves the trace in xtrace.data, or where -d says."""
    if not any(python.path.parents[1].glob(f"lib/*/site-packages/{name}")):
        pytest.skip(f"{name} is not installed; tests/install-packages installs it")
    project = ROOT / "tests/apps" / name
    command = [XTRACE, "record", f"--project={project}", *options, f"--python={python}"]
    serve(name, command, requests)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("app", choices=SERVERS)
    parser.add_argument("--requests", type=int, default=200)
    parser.add_argument("--env", default="wheels", help="or wheels-3.14")
    given, rest = parser.parse_known_args()
    record_app(given.app, interpreter(given.env), *rest, requests=given.requests)
