"""What xtrace record -p costs the program: its longest stalls, and its speed afterwards.

Usage: attach.py [stalls|after]
"""

import os
import statistics
import sys
import tempfile
import time

import interpreters
from attaching import Attached, start, start_python
from harness import KEEP, build

TRIALS = 7
PAIRS = 7
LAPS = 8

PYTHON = """
    import json, os, re, select, threading, time
    {before}
    def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
    def lap():
        began = time.thread_time()
        fib(23)
        for n in range(3000):
            re.sub("a+", "b", json.dumps({{"a": [n, str(n)]}})).upper().split(",")
        return time.thread_time() - began
    def tick():
        print(flush=True)
        longest, last = 0, time.perf_counter()
        while not select.select([0], [], [], 0.0001)[0]:
            now = time.perf_counter()
            longest, last = max(longest, now - last), now
        sys.stdin.readline()
        return longest
    """

THREADS = "[threading.Thread(target=time.sleep, args=[999], daemon=True).start() for _ in range(8)]"
LARGE = "import django.contrib.admin, fastapi, numpy, pandas"

C = """
    #include <poll.h>
    #include <pthread.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <time.h>
    #include <unistd.h>
    KEEP double now(int clock) {
        struct timespec time;
        clock_gettime(clock, &time);
        return time.tv_sec + time.tv_nsec / 1e9;
    }
    KEEP int fib(int n) {
        void *volatile block = malloc(2000);
        free(block);
        return n < 2 ? n : fib(n - 1) + fib(n - 2);
    }
    KEEP void *idle(void *unused) { EFFECT; pause(); }
    int main(int argc, char **argv) {
        for (int i = 0; i < THREADS; i++) pthread_create(&(pthread_t){0}, 0, idle, 0);
        setvbuf(stdout, 0, _IOLBF, 0);
        puts("ready");
        for (char line[99]; fgets(line, 99, stdin);) {
            int is_lap = *line == 'l', clock = is_lap ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC;
            double last = now(clock), longest = 0;
            if (is_lap) fib(26), longest = now(clock) - last;
            else puts("");
            while (!is_lap && !poll(&(struct pollfd){0, POLLIN}, 1, 0)) {
                usleep(100);
                if (now(clock) - last > longest) longest = now(clock) - last;
                last = now(clock);
            }
            if (!is_lap) fgets(line, 99, stdin);
            printf("%f\\n", longest);
        }
    }
    """


def python(name, before="", *options):
    return lambda: start_python(interpreters.find(name), PYTHON.format(before=before)), options


def native(threads):
    def begin():
        return start(build("app.c", KEEP + C, "-O2", f"-DTHREADS={threads}"))

    return begin, ["-P", "*"]


PROGRAMS = {
    "3.11": python("system"),
    "3.11, 9 threads": python("system", THREADS),
    "3.14": python("3.14"),
    "3.14t, 9 threads": python("3.14t", THREADS),
    "3.11, Django and pandas": python("wheels", LARGE),
    "The same, --no-libcall": python("wheels", LARGE, "--no-libcall"),
    "3.10, a million objects": python("3.10", "heap = [[] for _ in range(1000000)]"),
    "C": native(0),
    "C, 9 threads": native(8),
}


def measure_stalls(begin, options):
    """In ms: with no xtrace, at the first attach, at the second, and at the detach."""
    stalls = []
    with begin() as program:
        program.ask("tick()")
        time.sleep(0.05)
        stalls.append(program.ask(""))
        for _ in range(2):
            program.ask("tick()")
            with Attached(program.pid, *options):
                time.sleep(0.02)
                stalls.append(program.ask(""))
                program.ask("tick()")
            detach = program.ask("")
    return [1000 * float(stall) for stall in (*stalls, detach)]


def measure_after(begin, options):
    """CPU time against a twin that was never attached to, lap by lap."""
    with begin() as traced, begin() as twin:
        with Attached(traced.pid, *options):
            traced.ask("lap()")
        twin.ask("lap()")
        laps = []
        for order in [(traced, twin), (twin, traced)] * LAPS:
            times = {program: float(program.ask("lap()")) for program in order}
            laps.append(times[traced] / times[twin])
    return statistics.median(laps)


def main(*parts):
    for name, program in PROGRAMS.items():
        cells = []
        if "stalls" in parts:
            trials = [measure_stalls(*program) for _ in range(TRIALS)]
            cells += [f"{statistics.median(column):.1f} ms" for column in zip(*trials)]
        if "after" in parts:
            cells.append(f"{statistics.median(measure_after(*program) for _ in range(PAIRS)):.3f}x")
        print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(*(sys.argv[1:] or ["stalls", "after"]))
