"""Sampled frames of real recordings. They burn CPU time, so load changes no sample count."""

import json
import shutil

import pytest
from harness import ROOT, Trace, build, record_default
from perf_events import needs_perf_events
from stories import MS

LIBRARY = r"""
#define _GNU_SOURCE
#include <pthread.h>
#include <time.h>
#include <unistd.h>
static volatile long sink;
static long cpu_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
static void burn(void) {
    for (long end = cpu_ms() + 100; cpu_ms() < end;)
        for (int i = 0; i < 200000; i++) sink = i;
}
static void *work(void *name) { pthread_setname_np(pthread_self(), name); burn(); return 0; }
void alone(void) { burn(); usleep(100000); }
void pool(void) {
    pthread_t first, second;
    pthread_create(&first, 0, work, "crunch-1");
    pthread_create(&second, 0, work, "crunch-2");
    pthread_join(first, 0);
    pthread_join(second, 0);
}
"""


def record_with_library(python, source, *options):
    build("burn.c", LIBRARY, "-shared")
    start = 'import asyncio, ctypes; library = ctypes.CDLL("./burn.so")\n'
    return record_default(python, start + source, "--sample", *options)


def paths_to(trace, name, *options):
    nodes = json.loads(trace.read("graph", "--format=json", *options))["nodes"]
    paths = []
    for node in nodes:
        paths.append((paths[node["parent"]] if node["depth"] else []) + [node["name"]])
    return [path for path in paths if path[-1] == name]


@needs_perf_events
@pytest.mark.parametrize("options", [[], ["--waits"]])
def test_blocked_time_stays_and_a_pools_time_is_charged(python, options):
    source = "def one(): library.alone()\ndef many(): library.pool()\none(); many()"
    trace = record_with_library(python, source, *options)
    rows, plain = trace.rows(), trace.rows("--no-samples")
    assert all(rows[name]["total_ns"] == row["total_ns"] for name, row in plain.items())
    assert rows["one"]["total_ns"] - trace.rows("-F", "one")["burn"]["total_ns"] > 95 * MS
    assert rows["one"]["cpu_ns"] == pytest.approx(100 * MS, rel=0.3)
    assert rows["many"]["cpu_ns"] == pytest.approx(200 * MS, rel=0.3)
    assert rows["<thread crunch-N>"]["cpu_ns"] == pytest.approx(200 * MS, rel=0.3)


@needs_perf_events
def test_with_awaits_a_sample_lies_in_its_task_alone(python):
    source = """
async def rest(): await asyncio.sleep(0.3)
async def compute(): await asyncio.sleep(0); library.alone()
def job(): library.pool()
async def main(): await asyncio.gather(rest(), compute()); await asyncio.to_thread(job)
asyncio.run(main())
"""
    trace = record_with_library(python, source)
    owners = [
        [name for name in path if name in ("main", "rest", "compute", "job")]
        for path in paths_to(trace, "burn", "--awaits")
    ]
    assert sorted(owners) == [["main", "compute"], ["main", "job"]]
    assert trace.rows("--awaits")["burn"]["cpu_ns"] == trace.rows()["burn"]["cpu_ns"]


def test_the_stored_sample_opens_whole():
    shutil.copytree(ROOT / "tests/samples/format-1-stacks", "xtrace.data")
    assert Trace().gaps() == []
    assert sorted(paths_to(Trace(), "burn", "-F", "main")) == [
        ["main", "<thread crunch-N>", "work", "burn"],
        ["main", "alone", "burn"],
    ]
