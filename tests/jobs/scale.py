"""Records a job of many ranks, one for each core at a time, and measures what reading it takes.

usage: scale.py XTRACE FOLDER RANKS CALLS
"""

import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

XTRACE, FOLDER = sys.argv[1], Path(sys.argv[2])
RANKS, CALLS = map(int, sys.argv[3:])
FUNCTIONS = 1000
PROGRAM = f"""
exec("".join(f"def f{{n}}(): pass\\n" for n in range({FUNCTIONS})))
functions = [globals()[f"f{{n}}"] for n in range({FUNCTIONS})]
for _ in range({CALLS // FUNCTIONS}):
    for function in functions: function()
"""


def record(rank):
    env = os.environ | {"XTRACE_RANK": str(rank), "XTRACE_RANKS": str(RANKS)}
    command = [XTRACE, "record", "-d", FOLDER, sys.executable, "-S", "-c", PROGRAM]
    subprocess.run(command, env=env, check=True)


def measure(*words):
    """The best of three runs: seconds, seconds of CPU, and peak megabytes."""
    runs = []
    for _ in range(3):
        start = time.monotonic()
        command = [XTRACE, *words, "-d", FOLDER]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        cpu = usage.ru_utime + usage.ru_stime
        runs.append((time.monotonic() - start, cpu, usage.ru_maxrss / 1000))
    return min(runs)


shutil.rmtree(FOLDER, ignore_errors=True)
with ThreadPoolExecutor(os.cpu_count()) as pool:
    list(pool.map(record, range(RANKS)))
report = json.loads(subprocess.check_output([XTRACE, "report", "-d", FOLDER, "--format=json"]))
assert report["complete"]
for row in report["functions"]:
    assert row["rank_mean_ns"] == row["total_ns"] // RANKS, row
calls = sum(row["calls"] for row in report["functions"])
size = sum(path.stat().st_blocks * 512 for path in FOLDER.rglob("*"))
print(f"{RANKS} ranks, {calls} calls, {size / 1e6:.0f} MB on disk")
for words in "info", "report --group-by=host", "report", "report --group-by=rank", "summary":
    print("{}: {:.2f} s, {:.2f} s of CPU, {:.0f} MB".format(words, *measure(*words.split())))
