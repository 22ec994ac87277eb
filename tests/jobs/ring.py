"""An MPI job that passes messages around a ring. One rank is slow.

usage: ring.py STEPS SLOW_RANK OFFSETS_FILE
"""

import json
import socket
import sys
import time

from mpi4py import MPI

CELLS = 1000
PROBES = 200
world = MPI.COMM_WORLD


def update(cell):
    return cell * cell


def load_block(is_slow):
    time.sleep(0.05 if is_slow else 0.005)


def exchange(total):
    request = world.isend(total, (world.rank + 1) % world.size)
    received = world.recv(source=(world.rank - 1) % world.size)
    request.wait()
    return received


def step(is_slow):
    load_block(is_slow)
    return world.allreduce(exchange(sum(map(update, range(CELLS)))))


def measure_clocks(path):
    """Asks the last rank for the time. The quickest round trip bounds the error by its half."""
    last, probes = world.size - 1, []
    for _ in range(PROBES):
        if world.rank == 0:
            asked = time.time_ns()
            host, told = world.sendrecv(None, last, source=last)
            answered = time.time_ns()
            probes.append(((answered - asked) // 2, told - (asked + answered) // 2, host))
        elif world.rank == last:
            world.mprobe(source=0).recv()
            world.ssend((socket.gethostname(), time.time_ns()), 0)
    if probes:
        with open(path, "w") as file:
            json.dump(dict(zip(("error", "ahead", "host"), min(probes))), file)


for _ in range(int(sys.argv[1])):
    step(world.rank == int(sys.argv[2]))
measure_clocks(sys.argv[3])
