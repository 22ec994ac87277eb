"""A pipeline of two subprocesses"""

import subprocess
import sys

from work import SCALE, compute


def target():
    compute(6 * SCALE)


def write():
    for number in range(200):
        compute(3.5)
        print(number, flush=True)


def read():
    for _ in sys.stdin:
        target()


def main():
    command = [sys.executable, __file__]
    with subprocess.Popen([*command, "write"], stdout=subprocess.PIPE) as first:
        subprocess.run([*command, "read"], stdin=first.stdout, check=True)


{"write": write, "read": read}.get(sys.argv[-1], main)()
