"""Work that is measured in CPU time, so that a busy machine does not change how much there is."""

import hashlib
import os
import time

# The share of its work that each program's `target` does.
SCALE = float(os.environ.get("TARGET_SCALE", "1"))
BLOCK = bytes(1 << 18)


def compute(milliseconds):
    """Holds the GIL."""
    end = time.thread_time() + milliseconds / 1000
    while time.thread_time() < end:
        for _ in range(1000):
            pass


def digest(milliseconds):
    """Runs in C, without the GIL."""
    end = time.thread_time() + milliseconds / 1000
    while time.thread_time() < end:
        hashlib.sha256(BLOCK)


def run_all(threads):
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
