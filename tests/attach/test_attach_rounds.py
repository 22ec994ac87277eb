"""Attaches again and again to programs that allocate, fork, import, take signals and start threads.

make attach-proof sets ATTACH_ROUNDS, and then every interpreter takes part.
"""

import os
import random
import tempfile
import time
from pathlib import Path

import pytest
from attaching import Process, needs_ptrace, start
from harness import XTRACE, Trace, interpreter, since, succeed, xtrace

pytestmark = needs_ptrace

HERE = Path(__file__).parent

# For each program.
ROUNDS = int(os.environ.get("ATTACH_ROUNDS", 3))
IS_PROOF = "ATTACH_ROUNDS" in os.environ

# Only the first round on a process loads the runtime, so a new one is started this often.
ROUNDS_PER_PROCESS = 5

# From 3.12, fork warns in a process with threads, and its child may find their locks held.
SHAPES = {
    "alone": ["in-turn", "allocate", "fork", "load", "sleep", "take_signals", "spawn"],
    "threads": ["apart", "take_signals", "load", "start_threads", "sleep", "spawn"],
}

PYTHON_OPTIONS = [[], [], ["--no-libcall"], ["--waits"], ["--call-sites"], ["-A", "*", "-R", "*"]]
NATIVE_OPTIONS = [["-P", "*"], ["-P", "*", "--waits"], ["-P", "*", "--libcall", "libc"]]


def one_round(program, options, chance):
    """Returns whether xtrace was left to finish. It is killed at a random moment in some rounds."""
    words = ["-p", program.pid, "--duration=20ms", *options]
    if chance.random() < 0.2:
        with Process(XTRACE, "record", "-d", tempfile.mkdtemp(dir="."), *words):
            time.sleep(chance.expovariate(1 / 0.03))
        return False
    result = xtrace("record", *words)
    assert result.returncode == 0, (result.stderr, program.finish())
    return True


def run_rounds(command, choices, seed):
    with start(*command) as program:
        untraced = program.finish()
    chance, calls = random.Random(seed), 0
    for first in range(0, ROUNDS, ROUNDS_PER_PROCESS):
        with start(*command) as program:
            for _ in range(first, min(first + ROUNDS_PER_PROCESS, ROUNDS)):
                if one_round(program, chance.choice(choices), chance):
                    calls += sum(Trace().calls().values())
            assert program.finish() == untraced
    assert calls or not IS_PROOF


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", since("3.6") if IS_PROOF else ["3.14t", "system"])
def test_python_is_unharmed(name, shape):
    command = [interpreter(name), HERE / "churn.py", *SHAPES[shape]]
    run_rounds(command, PYTHON_OPTIONS, name + shape if not IS_PROOF else None)


@pytest.mark.parametrize("shape", ["in-turn", "apart"])
@pytest.mark.parametrize("level", ["-O0", "-O2"] if IS_PROOF else ["-O2"])
def test_c_is_unharmed(level, shape):
    succeed("gcc", level, "-pthread", HERE / "churn.c", "-o", "churn")
    run_rounds(["./churn", shape], NATIVE_OPTIONS, shape if not IS_PROOF else None)
