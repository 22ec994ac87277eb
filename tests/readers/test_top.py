"""xtrace top: its figures as JSON, and its screen in a tmux of its own."""

import collections
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import XTRACE, build, succeed, wait_until, write, xtrace
from stories import MS, call, tell
from targets import by_name, running
from tmux import rows


@pytest.fixture(autouse=True)
def own_temporary_folder(monkeypatch):
    os.mkdir("tmp")
    monkeypatch.setenv("TMPDIR", os.path.abspath("tmp"))


def tables(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_a_finished_trace_gives_one_table_of_the_whole():
    tell([call("main", 2 * MS, call("load", 5 * MS), call("load", 3 * MS))])
    (table,) = tables(succeed(XTRACE, "top", "--format=json"))
    load, main = table["functions"]
    assert (table["interval_ns"], table["calls"]) == (10 * MS, 3)
    assert (load["calls_per_second"], load["avg_ns"], load["p99_ns"]) == (200, 4 * MS, 5 * MS)
    assert (main["total_ns"], main["self_ns"]) == (10 * MS, 2 * MS)
    lines = succeed(XTRACE, "top", "--top=1", "--sort=total").stdout.splitlines()
    assert lines[0].startswith("300 calls/s in all 10.000 ms")
    assert lines[1].split() == "CALLS/S TOTAL/S SELF/S AVG P99 MAX FUNCTION".split()
    assert [line.split()[-1] for line in lines[2:]] == ["main"]


def test_intervals_add_up_and_a_slow_call_is_timed_across_them():
    source = """
        import sys, threading, time
        def quick(): pass
        def slow(): time.sleep(0.3)
        def work():
            for _ in range(50):
                for _ in range(2000): quick()
                time.sleep(0.005)
        threading.Thread(target=work).start()
        slow()
        print("the program's own")
        sys.exit(3)
        """
    result = xtrace("top", "-i20ms", "--format=json", "--python", write("app.py", source))
    assert (result.returncode, result.stderr) == (3, "the program's own\n")
    found = collections.defaultdict(list)
    for table in tables(result):
        for row in table["functions"]:
            found[row["name"]].append(row)
    assert sum(row["calls"] for row in found["quick"]) == 100000
    assert sum(row["calls"] for row in found["slow"]) == 1
    (p99,) = [row["p99_ns"] for row in found["slow"] if row["p99_ns"]]
    assert 300 * MS <= p99 == sum(row["total_ns"] for row in found["slow"])
    assert os.listdir("tmp") == []


def test_a_thread_that_is_blocked_to_the_end_is_in_the_last_table():
    source = """
        import threading, time
        def idle(): time.sleep(1000)
        threading.Thread(target=idle, daemon=True).start()
        time.sleep(0.3)
        """
    words = "-i100ms", "--format=json", "-Lapp.py", "--python", write("app.py", source)
    last = tables(succeed(XTRACE, "top", *words))[-1]
    functions = by_name(last["functions"])
    assert functions["idle"]["total_ns"] > 0
    assert "time.sleep" not in functions


def test_the_disk_is_bounded_and_what_is_missed_is_said():
    source = """
        __attribute__((noinline)) void tick(void) { asm(""); }
        int main(void) { for (int i = 0; i < 15000000; i++) tick(); }
        """
    app = build("app.c", source, "-pg")
    (table,) = tables(succeed(XTRACE, "top", "-i100s", "--keep-last=3M", "--format=json", app))
    assert table["missed"]
    assert 0 < by_name(table["functions"])["tick"]["calls"] < 15000000


SERVER = """
    import os, time
    def often(): pass
    def nap(): time.sleep(0.01)
    print("pid", os.getpid(), "\\x1b[0m", flush=True)
    while True:
        for _ in range(10): often()
        nap()
    """


def test_a_recording_that_goes_on_is_followed_and_left_alone():
    with running(XTRACE, "record", "--python", write("server.py", SERVER)) as recorder:
        found = tables(succeed(XTRACE, "top", "-n2", "-i100ms", "--format=json", "-Noften"))
        result = succeed(XTRACE, "top", "-n2", "-i10ms", "-Fabsent")
        assert recorder.poll() is None
    for table in found:
        functions = by_name(table["functions"])
        assert "often" not in functions
    assert functions["<module:__main__>"]["total_ns"] == pytest.approx(table["interval_ns"], abs=3)
    assert result.stdout.count("calls/s in the last") == 2
    assert "absent" in result.stderr


def test_a_running_process_is_attached_to_and_runs_on(terminal):
    with running("/usr/bin/python3", write("server.py", SERVER)) as server:
        terminal.start("-i100ms", "-p", str(server.pid), command="top", size=(100, 40))
        terminal.expect("calls/s in the last", " often$")
        terminal.expect("calls/s in all", "^status 0", keys=["C-c"])
        result = succeed(XTRACE, "top", "-p", server.pid, "--duration=300ms", "--format=json")
        assert server.poll() is None
    assert by_name(tables(result)[0]["functions"])["often"]["calls"] >= 10
    assert os.listdir("tmp") == []


@pytest.mark.parametrize("ending", ["count", "pipe", signal.SIGTERM, signal.SIGKILL])
def test_the_command_ends_with_top(ending):
    options = ["-n3"] if ending == "count" else []
    command = [XTRACE, "top", "-i50ms", *options, "--python", write("server.py", SERVER)]
    with running(*command, stderr=subprocess.PIPE) as top:
        if ending != "count":
            pid = top.stderr.readline().split()[1]
            top.stdout.close() if ending == "pipe" else top.send_signal(ending)
            wait_until(lambda: not Path("/proc", pid).exists())
        assert top.wait() == (-ending if ending == signal.SIGKILL else 0)
        wait_until(lambda: not os.listdir("tmp"))


def test_the_screen(terminal):
    terminal.start(
        "-i100ms", "--own-code", "--python", str(write("server.py", SERVER)), command="top"
    )
    terminal.expect(
        "calls/s in the last", r"CALLS/S.*P99.*FUNCTION\n.* time.sleep$", r"^pid \d+ \\x1b\[0m"
    )
    terminal.expect(r"FUNCTION\n.* often$", "by calls", keys=["c"])
    terminal.expect("calls/s in all", rows("nap", "often"), keys=["a", "n"])
    frozen = terminal.expect("space go on", keys=["Space"])
    assert terminal.expect("space go on", keys=["x"]) == frozen
    terminal.resize(50, 6)
    terminal.expect(r"CALLS/S.*FUNCTION\n.*<module", "^q quit")
    terminal.expect(r" time.sleep\npid", keys=["End"])
    terminal.resize(100, 24)
    terminal.expect("calls/s in all", " often$", "^status 0", keys=["q"])
    assert os.listdir("tmp") == []


def test_the_screen_gives_way_to_the_commands_failure(terminal):
    terminal.start("-c", "1 / 0", command="top", size=(100, 40))
    terminal.expect("calls/s in all", "^ZeroDivisionError", "^status 1")


@pytest.mark.parametrize(
    "words, status, message",
    [
        ("", 2, "there is no trace in xtrace.data"),
        ("-d a true", 125, "-d is for a recording that is there already"),
        ("-P main", 2, "--patch is for a recording that top makes itself"),
        ("-i 1ms true", 125, "at least 10ms"),
        ("-p 2000000000", 125, "there is no process 2000000000"),
        ("2000000000", 125, "give it with -p"),
        ("./absent", 127, "cannot run ./absent"),
    ],
)
def test_refusals(words, status, message):
    result = xtrace("top", *words.split())
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (status, "", 1)
    assert message in result.stderr
    assert os.listdir("tmp") == []
