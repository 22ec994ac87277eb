"""xtrace record -p on Python programs."""

import os
import re
import signal
from pathlib import Path

import pytest
from attaching import Attached, needs_ptrace, start_python
from harness import XTRACE, Trace, on_pythons, since, succeed, wait_until, xtrace

pytestmark = needs_ptrace

WORK = """
    import math, os, subprocess, threading, time
    def leaf(n): return math.sqrt(n)
    def work(count):
        for n in range(count): leaf(n)
        return count
    """

SPIN = """
    def spin():
        while True: work(1)
    def start_spinning():
        threading.Thread(target=spin, daemon=True).start()
    """


def code_of(program):
    """The interpreter's machine code, whose segment may also have its symbols and xtrace's stub."""
    maps = program.file("maps")
    start, offset, path = re.findall(
        r"^(\w+)-\w+ r.xp (\w+) .* (/.*/(?:lib)?python[\d.t]*(?:\.so.*)?)$", maps, re.M
    )[-1]
    sections = succeed("readelf", "-SW", path).stdout
    place, size = re.search(r" \.text +\w+ +\w+ (\w+) (\w+)", sections).groups()
    address = int(start, 16) - int(offset, 16) + int(place, 16)
    with open(f"/proc/{program.pid}/mem", "rb", 0) as memory:
        return os.pread(memory.fileno(), int(size, 16), address)


@on_pythons(*since("3.6"))
def test_a_blocked_program_is_recorded_twice_and_left_as_it_was(python):
    with start_python(python, WORK) as program:
        code, descriptors = code_of(program), os.listdir(f"/proc/{program.pid}/fd")
        for count in 5, 7:
            with Attached(program.pid) as attached:
                assert program.ask(f"work({count})") == str(count)
            program.ask("work(100)")
            calls = attached.trace.calls()
            assert (calls["work"], calls["leaf"], calls["math.sqrt"]) == (1, count, count)
            assert attached.trace.tree("-D2") == "^<module:__main__>(^serve)"
            assert attached.trace.gaps() == []
            assert code_of(program) == code or python.name == "3.13t"
        assert os.listdir(f"/proc/{program.pid}/fd") == descriptors
        assert os.listdir(f"/proc/{program.pid}/task") == [str(program.pid)]
        program.finish()


@on_pythons(*since("3.6"))
def test_every_thread_has_its_open_frames(python):
    source = """
        locks = {name: threading.Lock() for name in ("stays", "wakes")}
        def inner(lock): lock.acquire()
        def outer(lock):
            inner(lock)
            work(1)
        threads = {}
        for name, lock in locks.items():
            lock.acquire()
            threads[name] = threading.Thread(target=outer, args=[lock], name=name, daemon=True)
            threads[name].start()
        import sys
        while sum(f.f_code.co_name == "inner" for f in sys._current_frames().values()) < 2:
            time.sleep(0.001)
        """
    with start_python(python, WORK + source.replace("\n    ", "\n")) as program:
        with Attached(program.pid, "--no-libcall") as attached:
            program.ask("locks['wakes'].release(), threads['wakes'].join()")
            # join() returns before the thread ends, and only that ends its first frame.
            wait_until(lambda: len(os.listdir(f"/proc/{program.pid}/task")) == 2)
        program.finish()
    trees = attached.trace.trees("-F", "outer")
    if python.name == "3.13t":
        assert trees == ["^outer(work(leaf))"] and "stays blocked" in attached.trace.gaps()[0]
    else:
        assert sorted(trees) == ["^outer(^inner work(leaf))", "^outer(^inner)"]
        assert re.search(r"thread \d+ +stays", attached.trace.read("info"))


@on_pythons("3.6", "3.9", "3.12", "3.14t", "system")
@pytest.mark.parametrize("has_thread", [False, True], ids=["alone", "in-a-thread"])
def test_a_busy_program_is_recorded(python, has_thread):
    with start_python(python, WORK + SPIN) as program:
        program.tell("start_spinning()" if has_thread else "print(flush=True) or spin()")
        program.read()
        with Attached(program.pid, "--max-size=100k") as attached:
            attached.wait()
        assert program.process.poll() is None
    calls = attached.trace.calls()
    assert calls["work"] > 1000 and abs(calls["work"] - calls["leaf"]) <= 1


def test_it_ends_after_the_duration_or_with_the_process(python):
    with start_python(python, WORK) as program:
        result = succeed(XTRACE, "record", "-p", program.pid, "--duration", "30ms")
        assert f"recording process {program.pid} for 30" in result.stderr
        assert Trace().rows()["serve"]["total_ns"] >= 30e6
        assert "unknown: xtrace attached" in Trace().read("info")
        with Attached(program.pid) as attached:
            program.ask("work(3)")
            program.finish()
            attached.wait()
    assert attached.trace.calls()["leaf"] == 3


@on_pythons("3.8", "3.14", "system")
def test_children_that_are_born_meanwhile_are_recorded(python):
    source = """
    def fork():
        if not os.fork():
            work(2)
            os._exit(0)
        return os.wait()[1]
    def spawn():
        return subprocess.call([sys.executable, "-c", "def other(): pass\\nother()"])
    """
    with start_python(python, WORK + source) as program:
        with Attached(program.pid) as attached:
            assert program.ask("fork(), spawn()") == "(0, 0)"
        assert program.ask("fork(), spawn()") == "(0, 0)"
        program.finish()
    calls = attached.trace.calls()
    assert (calls["leaf"], calls["other"], attached.trace.gaps()) == (2, 1, [])


WORKERS = """
    def first(): pass
    def second(): pass
    def worker(orders, answers):
        while True:
            order = os.read(orders, 100)
            eval(order)
            os.write(answers, b".")
    def start_worker():
        orders, answers = os.pipe(), os.pipe()
        pid = os.fork()
        if not pid:
            worker(orders[0], answers[1])
        return pid, orders[1], answers[0]
    workers = [start_worker(), start_worker()]
    def order(index, text):
        os.write(workers[index][1], text.encode())
        os.read(workers[index][2], 1)
    """


def test_children_adds_the_workers_that_exist(python):
    orders = "order(0, 'first()'), order(1, 'second(), second()')"
    with start_python(python, WORK + WORKERS) as program:
        with Attached(program.pid) as attached:
            program.ask(orders)
        assert "has 2 children, which only --children would record" in attached.said
        assert "first" not in attached.trace.calls()
        for _ in range(2):
            with Attached(program.pid, "--children") as attached:
                program.ask(orders)
            calls = attached.trace.calls()
            assert (calls["first"], calls["second"], attached.trace.gaps()) == (1, 2, [])


def test_workers_that_were_recorded_apart_can_be_recorded_together(python):
    with start_python(python, WORK + WORKERS) as program:
        for index, call in enumerate(["first()", "second()"]):
            with Attached(program.ask(f"workers[{index}][0]")):
                program.ask(f"order({index}, '{call}')")
        with Attached(program.pid, "--children") as attached:
            program.ask("order(0, 'first()'), order(1, 'second(), second()')")
    calls = attached.trace.calls()
    assert (calls["first"], calls["second"], attached.trace.gaps()) == (1, 2, [])


def test_workers_whose_ids_clash_are_a_gap(python):
    with start_python(python, WORK + WORKERS) as program:
        one, other = (program.ask(f"workers[{index}][0]") for index in range(2))
        with Attached(one, directory="one"), Attached(other, directory="other"):
            program.ask("order(0, 'first(), work(1)'), order(1, 'second()')")
        with Attached(program.pid, "--children") as attached:
            pass
    (gap,) = attached.trace.gaps()
    assert "can be recorded only alone" in gap


@on_pythons("3.14", "system")
def test_options_differ_from_one_recording_to_the_next(python):
    with start_python(python, WORK) as program:

        def record(*options):
            with Attached(program.pid, *options) as attached:
                program.ask("work(2), time.sleep(0.001)")
            assert attached.trace.gaps() == []
            return attached.trace

        assert "leaf(n=1)" in record("-A", "leaf").replay()
        assert record("-F", "leaf", "--no-libcall").tree() == "leaf leaf"
        assert "line 4" in record("--call-sites").read("graph", "leaf")
        assert "leaf(n)" in record("--lines", "work").read("annotate", "work")
        assert "sleep" in record("--waits").read("waits")
        assert record("--hook=profile").calls()["leaf"] == 2
        assert record("--interpreter", "-F", "work").calls()["PyFloat_FromDouble"] >= 2
        program.finish()


def test_a_paused_recording_starts_on_request_and_leaves_nothing_behind(python):
    with start_python(python, WORK) as program:
        code = code_of(program)
        with Attached(program.pid, "--paused") as attached:
            for command, count in ("start", 1), ("stop", 2):
                program.ask(f"work({count})")
                succeed(XTRACE, "ctl", command)
            program.ask("work(4)")
        program.ask("work(8)")
        assert code_of(program) == code
    assert attached.trace.calls()["leaf"] == 2


@on_pythons("3.14", "system")
def test_the_program_stops_recording_by_itself_if_xtrace_is_killed(python):
    with start_python(python, WORK) as program:
        code = code_of(program)
        with Attached(program.pid) as attached:
            program.ask("work(10)")
            attached.kill()
        program.ask("work(200000)")
        assert code_of(program) == code
        assert 10 <= attached.trace.calls()["leaf"] < 20000
        with Attached(program.pid) as attached:
            attached.kill()
        with Attached(program.pid) as attached:
            program.ask("work(3)")
        assert attached.trace.calls()["leaf"] == 3
        program.finish()


def test_a_signal_still_interrupts_the_call_that_was_blocked(python):
    source = """
    def doze():
        try:
            print(flush=True)
            time.sleep(1000)
        except KeyboardInterrupt:
            return "woken"
    import signal
    signal.signal(signal.SIGINT, signal.default_int_handler)
    """
    with start_python(python, WORK + source) as program:
        program.ask("doze()")
        with Attached(program.pid):
            pass
        os.kill(program.pid, signal.SIGINT)
        assert program.read() == "woken"


def test_a_second_recording_is_refused_and_the_earlier_trace_stays(python):
    with start_python(python, WORK) as program:
        with Attached(program.pid, directory="earlier"):
            program.ask("work(2)")
        with Attached(program.pid) as attached:
            result = xtrace("record", "-d", "earlier", "-p", program.pid)
            program.ask("work(3)")
    assert result.returncode == 125 and "is being recorded already" in result.stderr
    assert (Trace("earlier").calls()["leaf"], attached.trace.calls()["leaf"]) == (2, 3)
    assert not Path("earlier.old").exists()


def test_it_waits_for_a_program_that_is_only_starting(python):
    with start_python(python, WORK) as program:
        program.tell("os.execv(sys.executable, [sys.executable, 'script.py'])")
        wait_until(lambda: xtrace("record", "-p", program.pid, "--duration=1ms").returncode == 0)
        assert program.read() == "ready"
        program.finish()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--duration=1s", "true"], "--duration needs -p"),
        (["--children", "true"], "--children needs -p"),
        (["-p", "99999999", "true"], "cannot take a command"),
        (["-p", "99999999", "--startup"], "cannot take --startup"),
        (["-p", "99999999"], "there is no process 99999999"),
    ],
)
def test_bad_usage(words, message):
    result = xtrace("record", *words)
    assert result.returncode == 125 and message in result.stderr
    assert not Path("xtrace.data").exists()


@on_pythons("3.9")
def test_methods_that_are_left_out_have_readable_names(python):
    with start_python(python, WORK) as program, Attached(program.pid) as attached:
        pass
    lines = re.findall(r"only before Python starts.*", attached.trace.read("info"))
    assert lines and "\\x" not in "".join(lines)
