"""What a recording stores of the tracer's own cost."""

import os
from pathlib import Path

import pytest
import stored
from harness import (
    BUILD,
    KEEP,
    build,
    on_pythons,
    python_home,
    record,
    record_default,
    record_python,
    write,
    xtrace,
)

TREE = """
    KEEP void leaf(void) { EFFECT; }
    KEEP void branch(void) { leaf(); leaf(); EFFECT; }
    KEEP void shown(void) { EFFECT; }
    int main(void) { for (int i = 0; i < TURNS; i++) { branch(); if (i % 1000 == 0) shown(); } }
    """


def hidden_calls():
    sums = stored.overheads()
    return sums["hidden_call"] + sums["hidden_resume"] + sums["hidden_native"]


@pytest.mark.parametrize(
    ("options", "calls"),
    [
        (["-N", "branch"], {"main": 1, "shown": 5}),
        (["-N", "leaf"], {"main": 1, "shown": 5, "branch": 5000}),
        (["-D", "2"], {"main": 1, "shown": 5, "branch": 5000}),
        (["-D", "1"], {"main": 1}),
        (["-F", "main", "-D", "1000"], {"main": 1, "shown": 5, "branch": 5000, "leaf": 10000}),
    ],
    ids=str,
)
def test_every_call_is_stored_or_counted(instrument, options, calls):
    trace = instrument.record(*options, instrument("app.c", TREE, "-DTURNS=5000"))
    own = {"main", "shown", "branch", "leaf"}
    assert {name: count for name, count in trace.calls().items() if name in own} == calls
    # Patching also finds a few functions of the start-up code.
    assert 0 <= hidden_calls() + sum(calls.values()) - 15006 < 10


@pytest.mark.parametrize("hidden", ["branch", "leaf"])
def test_millions_of_hidden_calls_in_a_row_are_all_counted(instrument, hidden):
    source = TREE.replace("i % 1000 == 0", "0").replace("branch(); if", f"{hidden}(); if")
    instrument.record("-N", hidden, instrument("app.c", source, "-DTURNS=1100000"))
    assert hidden_calls() == 1100000 * (3 if hidden == "branch" else 1)
    assert Path("xtrace.data/events").stat().st_size < 2000


def test_a_native_program_is_back_on_the_hot_path_after_a_pause():
    """Only the assembly hides a call without a frame, and counts it as native."""
    source = "#include <xtrace.h>\n" + KEEP + TREE.replace("{ for", "{ xtrace_start(); for")
    program = build("app.c", source, "-DTURNS=5000", "-pg", f"-I{BUILD}/include")
    assert xtrace("record", "--paused", "-N", "branch", program).returncode == 0
    assert stored.overheads()["hidden_native"] > 5000


MIXED = """
    def items():
        for i in range(1000): yield i
    def fail(): raise KeyError
    def work():
        for i in items():
            abs(i)
            try: fail()
            except KeyError: pass
    def main():
        work()
        time.sleep(0.2)
    import time
    main()
    """


@on_pythons("system", "3.14")
def test_hidden_python_calls_are_counted_by_kind(python):
    trace = record_default(python, MIXED, "-N", "*work")
    assert trace.tree("-F", "main") == "main(time.sleep)"
    sums = stored.overheads()
    assert sums["hidden_resume"] == 1000
    assert sums["hidden_call"] + sums["hidden_native"] in range(2002, 2010)


@on_pythons("system", "3.14")
def test_calls_that_the_recorder_drops_leave_their_cost(python):
    whole = record_default(python, MIXED).functions()
    trace = record_default(python, MIXED, "-t", "100ms")
    assert "fail" not in trace.calls()
    sums = stored.overheads()
    builtins = sum(row["calls"] for row in whole if row["kind"] == "builtin")

    # A few stay, around the runtime's long stretches of work.
    assert 900 < sums["resume"] <= 1000
    assert 900 < sums["raised"] <= 1000
    assert 900 < sums["call"] < 1010
    assert 900 < sums["builtin"] < builtins


def test_a_forked_childs_dropped_calls_have_the_kind_that_its_parent_logged(python):
    source = """
        import os, time
        def tiny(): pass
        tiny()
        if not os.fork():
            for _ in range(1000): tiny()
            os._exit(0)
        os.wait()
        time.sleep(0.2)
        """
    record_python(python, source, "-t", "100ms")
    sums = stored.overheads()
    assert sums["call"] > 900
    assert not sums["native"]


def test_every_chunk_has_a_pace():
    record(build("app.c", KEEP + TREE, "-DTURNS=50000", "-pg"))
    paces = [(chunk.work, chunk.clock) for chunk in stored.chunks()]
    assert len(paces) > 5
    assert all(work and clock for work, clock in paces)


def test_waiting_for_a_full_ring_is_the_tracers_time():
    """A thread gives a stopped recorder 500 sleeps of 50 us, and then spills its events."""
    source = """
        #include <signal.h>
        #include <unistd.h>
        void leaf(void) {}
        void fill(void) { for (int i = 0; i < 200000; i++) leaf(); }
        int main(void) { kill(getppid(), SIGSTOP); fill(); return kill(getppid(), SIGCONT); }
        """
    trace = record(build("app.c", source, "-pg"))
    fill = trace.rows()["fill"]
    assert fill["total_ns"] - fill["net_total_ns"] >= 25_000_000
    assert "xtrace's own work" in trace.read("replay", "-F", "fill")


BUSY = "def tiny(): pass\nfor _ in range(600000): tiny()"


@on_pythons("2.7", "3.6", "system", "3.12", "3.14t", "3.15")
@pytest.mark.parametrize("options", [[], ["-N", "other*"], ["--clock", "sampled"]], ids=str)
def test_weights_are_timed_once_on_the_programs_python(python, options):
    source = BUSY + "\ndef other(): pass\nother()"
    env = {"XDG_CACHE_HOME": os.path.abspath("cache"), "TMPDIR": os.path.abspath("temporary")}
    os.mkdir("temporary")
    overhead = record_default(python, source, *options, env=env).info()["overhead"]
    assert overhead["costs_are_timed"]
    assert not os.listdir("temporary")
    (cached,) = Path("cache").rglob("*.costs")
    before = cached.stat().st_ino
    assert record_default(python, source, *options, env=env).info()["overhead"]["costs_are_timed"]
    assert cached.stat().st_ino == before


def test_a_small_recording_has_typical_weights(python):
    env = {"XDG_CACHE_HOME": os.path.abspath("cache")}
    overhead = record_default(python, "print(1)", env=env).info()["overhead"]
    assert not overhead["costs_are_timed"]
    assert overhead["python_call_ns"] > 0
    assert not list(Path("cache").rglob("*.costs"))


def test_a_python_that_the_program_has_made_is_not_run_again(python):
    script = write("script.py", BUSY)
    command = f"sleep 0.1; cp {os.path.realpath(python.path)} python3; ./python3 {script}"
    env = {"XDG_CACHE_HOME": os.path.abspath("cache"), **python_home(python)}
    assert not record("sh", "-c", command, env=env).info()["overhead"]["costs_are_timed"]
    assert record("./python3", script, env=env).info()["overhead"]["costs_are_timed"]
