"""Serves one of the shops in tests/apps/ under --keep-slow, with one slow request in 10,000.

It fails unless the data directory stays within its size, and has each slow request whole.
"""

import argparse
import concurrent.futures
import contextlib
import http.client
import os
import sys
import tempfile
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

import apps
from harness import PATIENCE, ROOT, XTRACE, Trace, interpreter

# The outermost function of a request.
HANDLERS = {
    "django": "gunicorn.workers.sync.SyncWorker.handle",
    "fastapi": "uvicorn.protocols.http.h11_impl.RequestResponseCycle.run_asgi",
}
LIMIT = 0.3  # seconds; the slow request waits for 0.4
CLIENTS = 4
MAX_DISK = 50e6


@dataclass
class Load:
    requests: int
    rate: float  # requests a second
    rarity: int  # one in so many is slow
    began: float = 0.0
    latencies: list[float] = field(default_factory=list)
    peak_disk: int = 0

    def is_slow(self, request: int) -> bool:
        return request % self.rarity == self.rarity // 2

    def send(self, port: int, request: int) -> None:
        time.sleep(max(0.0, self.began + request / self.rate - time.monotonic()))
        start = time.monotonic()
        path = f"/quote/{1 + request % apps.ORDERS}/{'CHF' if self.is_slow(request) else 'USD'}"
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, PATIENCE)) as client:
            client.request("GET", path, headers={"Connection": "close"})
            response = client.getresponse()
            assert response.read() and response.status == 200
        self.latencies.append(time.monotonic() - start)

    def watch_disk(self, directory: Path, done: threading.Event) -> None:
        """Counts the rings too."""
        while not done.wait(0.5):
            with contextlib.suppress(FileNotFoundError):
                blocks = sum(path.stat().st_blocks for path in directory.rglob("*"))
                self.peak_disk = max(self.peak_disk, 512 * blocks)


def record(app: str, directory: Path, load: Load) -> Trace:
    command = [XTRACE, "record", "-d", directory, f"--project={ROOT / 'tests/apps' / app}"]
    command += [f"--keep-slow={HANDLERS[app]}>{LIMIT}s", f"--python={interpreter('wheels')}"]
    done = threading.Event()
    with concurrent.futures.ThreadPoolExecutor(CLIENTS + 1) as pool:
        pool.submit(load.watch_disk, directory, done)
        try:
            with apps.serving(app, command) as port:
                load.began = time.monotonic()
                list(pool.map(load.send, [port] * load.requests, range(load.requests)))
        finally:
            done.set()
    return Trace(directory)


def check(app: str, trace: Trace, load: Load) -> dict[str, int]:
    """On a busy machine other requests are slow too, so it goes by the kept calls' own times."""
    handler = HANDLERS[app]
    rows = trace.rows()
    kept, dropped = rows[handler], rows[f"<dropped:{handler}>"]
    slow = sum(map(load.is_slow, range(load.requests)))
    assert trace.report()["complete"]
    assert kept["calls"] + dropped["calls"] == load.requests
    assert dropped["max_elapsed_ns"] <= LIMIT * 1.001e9
    assert trace.rows("--awaits", "-F", handler)[handler]["min_ns"] >= LIMIT * 0.999e9
    assert rows["shop.views.quote"]["calls"] == kept["calls"]
    assert rows["shop.rates.fetch_rate"]["calls"] == slow
    return {"slow": slow, "kept": kept["calls"], "dropped": dropped["calls"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--app", choices=HANDLERS, default="django")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--rate", type=float, default=50, help="requests a second (default: 50)")
    parser.add_argument("--keep", type=Path, help="the data directory, which is otherwise removed")
    given = parser.parse_args()
    requests = int(given.seconds * given.rate)
    load = Load(requests, given.rate, min(requests, 10_000))
    with tempfile.TemporaryDirectory() as scratch:
        directory = given.keep or Path(scratch, "server.data")
        trace = record(given.app, directory, load)
        seconds = time.monotonic() - load.began
        counts = check(given.app, trace, load)
        events = os.path.getsize(directory / "events")
    print(f"{given.app}: {load.requests} requests in {seconds:.0f} s, {counts['slow']} made slow")
    print(f"the clients waited over {LIMIT} s for {sum(t > LIMIT for t in load.latencies)}")
    print(f"kept whole: {counts['kept']}; dropped: {counts['dropped']}")
    print(f"events: {events / 1e6:.1f} MB; most disk, with rings: {load.peak_disk / 1e6:.1f} MB")
    sys.exit(load.peak_disk > MAX_DISK)


if __name__ == "__main__":
    main()
