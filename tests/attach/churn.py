"""Does awkward things until its input ends, and then prints each result that it has ever had.

Usage: churn.py in-turn|apart WORK... With apart, each kind of work has a thread of its own.
"""

import hashlib
import importlib
import os
import select
import signal
import subprocess
import sys
import threading
import time

MODULES = ["colorsys", "fractions", "_bz2", "_csv", "shlex", "_struct"]


def allocate():
    rows = [{"key": str(n) * (n % 300), "list": list(range(n % 90))} for n in range(400)]
    return hashlib.sha256(repr(rows).encode()).hexdigest()[:8]


def fork():
    pid = os.fork()
    if not pid:
        importlib.import_module("_lsprof")
        os._exit(len(allocate()))
    return os.waitpid(pid, 0)[1]


def spawn():
    return subprocess.check_output(["echo", "hello"])


def load():
    names = []
    for name in MODULES:
        sys.modules.pop(name, None)
        names.append(len(vars(importlib.import_module(name))))
    return names


def start_threads():
    results = []
    threads = [threading.Thread(target=lambda: results.append(allocate())) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return results


def sleep():
    began = time.monotonic()
    time.sleep(0.002)
    with select.epoll() as poller:
        poller.poll(0.002)
    return time.monotonic() - began >= 0.0039


def take_signals():
    before = ticks
    while ticks == before:
        allocate()
    return "ticked"


def tick(number, frame):
    global ticks
    ticks += 1


WORKS = {f.__name__: f for f in (allocate, fork, spawn, load, start_threads, sleep, take_signals)}
ticks = 0


def is_over():
    return bool(select.select([sys.stdin], [], [], 0)[0])


def repeat(names):
    while not is_over():
        for name in names:
            seen.add(f"{name} {WORKS[name]()}")


def main(shape, *names):
    signal.signal(signal.SIGALRM, tick)
    signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
    for name in names:
        seen.add(f"{name} {WORKS[name]()}")
    print("ready", flush=True)
    others = names[1:] if shape == "apart" else []
    threads = [threading.Thread(target=repeat, args=[[name]]) for name in others]
    for thread in threads:
        thread.start()
    repeat(names[:1] if others else names)
    for thread in threads:
        thread.join()
    signal.setitimer(signal.ITIMER_REAL, 0)
    print(*sorted(seen), sep="\n")


seen = set()
main(*sys.argv[1:])
