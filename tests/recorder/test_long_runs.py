"""--paused, xtrace ctl, --keep-last, --max-size, and reading a trace that is being written."""

import contextlib
import os
import pty
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from api import WITH_PACKAGE
from harness import (
    XTRACE,
    Trace,
    build,
    on_pythons,
    record,
    run,
    succeed,
    wait_until,
    write,
    xtrace,
)


@contextlib.contextmanager
def recording(*words):
    """Yields a function that gives the program a line, and waits for one back."""
    process = subprocess.Popen(
        [XTRACE, "record", *words], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )

    def step(line="go"):
        process.stdin.write(f"{line}\n")
        process.stdin.flush()
        assert process.stdout.readline()

    try:
        assert process.stdout.readline()
        yield step
    finally:
        process.stdin.close()
        assert process.wait() == 0


def ctl(*words):
    return succeed(XTRACE, "ctl", *words).stdout.strip()


def size_of(folder="xtrace.data"):
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())


def requested_gaps(trace):
    report = trace.report()
    assert report["complete"] and all(gap["requested"] for gap in report["gaps"])
    return " ".join(gap["reason"] for gap in report["gaps"])


STEPS = """
    import os
    def wait():
        os.write(1, b"ready\\n")
        return os.read(0, 100)
    class Shop:
        def work(self): abs(1)
    def steps():
        while wait(): yield Shop().work()
    def main():
        for _ in steps(): pass
    main()
    """


@on_pythons()
def test_only_calls_between_start_and_stop_are_recorded(python):
    with recording("--paused", f"--python={python}", write("script.py", STEPS)) as step:
        for action, count in (("stop", 1), ("start", 2), ("stop", 4), ("start", 8), ("stop", 16)):
            ctl(action, "xtrace.data")
            for _ in range(count):
                step()
    trace = Trace()
    calls = trace.calls()
    assert (calls["Shop.work"], calls["abs"], calls["main"], calls["wait"]) == (10, 10, 0, 10)
    shown = trace.tree("-N", "wait", "-N", "abs", "-F", "<module:__main__>")
    rounds = [
        r"\^steps\(Shop.work\)~" + r" >steps\(Shop.work\)~" * more + r" >steps\?" for more in (1, 7)
    ]
    asleep = r"(\^<module:__main__>\(\^main\(\^steps\?\)\?\)\? )?"
    assert re.fullmatch(
        " ".join(rf"{asleep}\^<module:__main__>\(\^main\({r}\)\?\)\?" for r in rounds), shown
    )
    assert "paused" in requested_gaps(trace)


@pytest.mark.parametrize("hook", ["frame", "profile"])
@on_pythons("3.8", "3.14")
def test_pausing_under_the_other_hooks(python, hook):
    with recording(f"--hook={hook}", f"--python={python}", write("script.py", STEPS)) as step:
        for action in ("start", "stop", "start"):
            ctl(action)
            step()
    assert Trace().calls("-F", "main")["Shop.work"] == 2
    shown = Trace().tree("-D", "2", "-F", "<module:__main__>")
    asleep = "^<module:__main__>(^main?)? "
    assert shown.replace(asleep, "", 1) == (
        "<module:__main__>(__build_class__ main?)? ^<module:__main__>(^main)"
    )


def test_pausing_native_code(instrument):
    source = """
        #include <unistd.h>
        KEEP void leaf(void) { EFFECT; }
        KEEP void work(void) { leaf(); EFFECT; }
        char line[9];
        KEEP int wait_here(void) { return write(1, "\\n", 1) && read(0, line, 9) > 0; }
        int main(void) { while (wait_here()) work(); }
        """
    with recording("-P", "*", instrument("app.c", source)) as step:
        for action in ("start", "stop", "stop", "start"):
            ctl(action)
            step()
    assert (
        Trace().tree("-F", "main", "-F", "work", "-N", "wait_here")
        == "main(work(leaf))? work(leaf)"
    )
    assert "paused" in requested_gaps(Trace())


@on_pythons("wheels")
def test_what_was_imported_in_a_pause_is_traced_after_it(python):
    source = "import numpy as np\nprint(flush=True)\ninput()\nnp.mean(np.ones(2) * 2)\nprint()"
    with recording("--paused", f"--python={python}", write("script.py", source)) as step:
        ctl("start")
        step()
    calls = Trace().calls("-D", "2")
    assert (calls["numpy.mean"], calls["numpy.multiply"]) == (1, 1)


def test_a_recording_that_is_never_started_says_so(python):
    result = xtrace("record", "--paused", f"--python={python}", "-c", "print(1)")
    assert (result.returncode, result.stdout) == (0, "1\n") and "xtrace ctl start" in result.stderr
    assert Trace().calls() == {}


BUSY = """
    #include <pthread.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    void early(void) {}
    void tick(void) {}
    void last(void) {}
    void spin(long count) { while (count--) tick(); }
    volatile int is_dozing;
    void doze(void) { is_dozing = 1; pause(); }
    void *sleeper(void *unused) { spin(40000); doze(); }
    void serve(void) {
        char line[99];
        while (puts(""), fflush(stdout), fgets(line, sizeof(line), stdin)) spin(atol(line));
    }
    int main(void) {
        pthread_t thread;
        pthread_create(&thread, 0, sleeper, 0);
        while (!is_dozing) usleep(100);
        early();
        serve();
        last();
    }
    """


@pytest.fixture
def busy():
    return build("busy.c", BUSY, "-pg")


def test_a_trace_can_be_read_while_it_is_written(busy):
    with recording(busy) as step:
        step(300000)
        assert Trace().calls("-F", "serve")["tick"] == 300000
        assert "still going on" in str(Trace().gaps())
        assert Trace().tree("-F", "main", "-D", "2") == "main(early serve?)?"
        assert "busy" in Trace().read("info")
    assert Trace().gaps() == []


def test_snapshots_stand_by_themselves(busy):
    with recording("-d", "live", busy) as step:
        step(50000)
        assert ctl("snapshot", "live/") == "live.1"
        step(1)
        assert ctl("snapshot", "-d", "live") == "live.2"
        assert ctl("snapshot", "live", "-o", "kept") == "kept"
        assert "File exists" in xtrace("ctl", "snapshot", "live", "-o", "kept").stderr
        step(1)
    busy.unlink()
    assert [Trace(d).calls("-F", "serve")["tick"] for d in ("live.1", "live.2", "live")] == [
        50000,
        50001,
        50002,
    ]
    assert Trace("kept").tree("-F", "main", "-D", "2") == "main(early serve?)?"
    assert "snapshot" in requested_gaps(Trace("kept"))
    assert os.stat("kept").st_mode & 0o777 == 0o700


def test_ctl_says_what_is_wrong(busy):
    record(busy)
    for words, problem in (
        (["start"], "has ended"),
        (["stop", "nowhere"], "no recording in nowhere"),
        (["dance"], "start, stop or snapshot"),
        ([], "start, stop or snapshot"),
    ):
        result = xtrace("ctl", *words)
        assert result.returncode == 2 and problem in result.stderr


def test_keep_last_has_the_latest_calls_in_their_stacks(busy):
    with recording("--keep-last", "600k", busy) as step:
        for _ in range(10):
            step(1000000)
            assert os.path.getsize("xtrace.data/events") <= 600000
        snapshot = Trace(ctl("snapshot"))
    trace = Trace()
    assert 100000 < size_of() <= 600000
    assert re.fullmatch(
        r"\^main\(\^serve\(\^spin( spin)*\) last\)", trace.tree("-F", "main", "-N", "tick")
    )
    assert (
        50000
        < trace.calls("-F", "main")["tick"]
        == trace.calls("-F", "serve", "-F", "main")["tick"]
        < 10000000
    )
    assert trace.tree("-F", "sleeper", "-N", "spin") == "^sleeper(doze?)?"
    assert "--keep-last" in requested_gaps(trace) and "--keep-last" in requested_gaps(snapshot)


def test_keep_last_drops_the_logs_of_processes_that_are_long_gone(python):
    source = """
        import os
        def work(n): return abs(n)
        def child():
            for n in range(300): work(n)
            os._exit(0)
        work(0)
        for _ in range(600): os.waitpid(os.fork() or child(), 0)
        """
    succeed(XTRACE, "record", "--keep-last=500k", f"--python={python}", write("script.py", source))
    trace = Trace()
    assert size_of() < 1000000 and "--keep-last" in requested_gaps(trace)
    calls = trace.calls("-F", "child")
    assert 0 < calls["child"] < 600 and calls["work"] == calls["abs"] == 300 * calls["child"]


def test_a_run_within_keep_last_lacks_nothing(busy):
    assert record("--keep-last", "1MiB", busy, stdin="10").calls("-F", "main")["early"] == 1


def test_max_size_keeps_the_first_calls(busy):
    result = xtrace("record", "--max-size=0.3MB", busy, stdin="5000000")
    assert result.returncode == 0 and "--max-size" in result.stderr
    trace = Trace()
    assert 150000 < size_of() <= 310000 and "--max-size" in requested_gaps(trace)
    assert trace.tree("-F", "main", "-N", "tick") == "main(early serve(spin?)?)?"


def test_recording_stops_before_the_disk_is_full(busy):
    os.mkdir("small")
    script = f"""
        mount -t tmpfs -o size=12m tmpfs small || exit 77
        echo 40000000 | {XTRACE} record -d small/data {busy}
        head -c 1000000 /dev/zero >small/more
        cp -r small/data .
        """
    result = run("unshare", "-rm", "sh", "-ec", script)
    if result.returncode == 77 or "unshare" in result.stderr:
        pytest.skip("this machine does not allow a mount namespace")
    assert result.returncode == 0, result.stderr
    report = Trace("data").report()
    assert not report["complete"] and [
        "nearly full" in gap["reason"] for gap in report["gaps"]
    ] == [True]


@pytest.mark.parametrize("size", ["0", "M", "-1k", "10q", "1e3", "1.2.3M", "5Mb5", "99999999T"])
def test_a_bad_size_is_refused(size):
    result = xtrace("record", f"--max-size={size}", "true")
    assert result.returncode == 125 and "a size, such as" in result.stderr


def summary_of(*words):
    terminal, other_end = pty.openpty()
    subprocess.run([XTRACE, "record", *words], stderr=other_end, check=True)
    text = os.read(terminal, 4096).decode()
    os.close(terminal)
    os.close(other_end)
    return text


def test_after_lines_the_closing_line_points_to_annotate(python):
    said = summary_of("--lines=<module:__main__>", f"--python={python}", "-c", "pass")
    assert "; see xtrace annotate" in said


@pytest.mark.parametrize("match", ["glob", "regex"])
def test_the_summary_gives_the_flags_that_drop_tiny_functions(python, match):
    source = """
        def one(): pass
        two = lambda: 0
        def slow(): sum(range(20000))
        for n in range(100000):
            one(), two()
            if n % 1000 == 0: slow()
        """
    words = [f"--match={match}", f"--python={python}", write("script.py", source)]
    flags = shlex.split(re.search(r"tiny calls that (.*) would drop", summary_of(*words))[1])
    assert len(flags) == 4
    assert "tiny" not in summary_of(*flags, *words)
    assert Trace().calls("-F", "<module:__main__>") == {
        "<module:__main__>": 1,
        "slow": 100,
        "sum": 100,
    }


def test_reader_keeps_what_the_recorder_takes_from_a_ring_meanwhile(python):
    source = """
        def f(): pass
        for i in range(20000): f()
        print(flush=True)
        open(0).read()
        """
    with recording("--no-libcall", f"--python={python}", write("script.py", source)):
        command = [XTRACE, "replay", "--format=json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as reader:
            first = reader.stdout.readline()
            ctl("snapshot")
            assert (first + reader.stdout.read()).count(b'"name": "f"') == 40000


def test_children_leave_no_files_once_recording_has_stopped(python):
    source = """
        import os, sys
        def f(): pass
        for line in "ab":
            print(flush=True)
            if sys.stdin.readline() == "fill\\n":
                for i in range(1000000): f()
        for i in range(20):
            if not os.fork():
                os.system("true"), f(), os._exit(0)
            os.wait()
        print(flush=True)
        """
    with recording("--max-size=10k", f"--python={python}", write("script.py", source)) as step:
        step("fill")
        wait_until(lambda: "the recording stopped at --max-size" in Trace().gaps())
        step()
    assert requested_gaps(Trace())
    assert len(list(Path("xtrace.data").rglob("*.log"))) == 1


def test_pause_that_was_asked_for_is_not_called_incomplete(python):
    source = "import xtrace\ndef f(): pass\nf(); xtrace.stop(); f(); xtrace.start(); f()"
    command = "--no-libcall", f"--python={python}", "-c", source
    succeed(XTRACE, "record", *command, env=WITH_PACKAGE)
    assert "paused" in requested_gaps(Trace())
    for words in ["report"], ["export", "-o", "t.json"], ["diff", "xtrace.data"]:
        result = succeed(XTRACE, *words)
        assert "the trace has a gap that was asked for: the recording was paused" in result.stderr
        assert "incomplete" not in result.stdout + result.stderr
    assert xtrace("check", "--budget", "f 1").returncode == 1


def test_live_read_under_keep_last_finds_no_losses(python):
    """The recorder deletes the logs of old children while the reader has their events."""
    source = """
        import os, select
        def leaf(): pass
        print(flush=True)
        while not select.select([0], [], [], 0)[0]:
            if not os.fork():
                exec("def own(): pass")
                for _ in range(3000): own()
                os._exit(0)
            os.wait()
            for _ in range(10000): leaf()
        """
    expected = {"--keep-last dropped the oldest calls", "the recording is still going on"}
    with recording("--keep-last=200k", "--no-libcall", python, write("app.py", source)):
        wait_until(lambda: len(Trace().gaps()) > 1)
        for _ in range(60):
            report = Trace().report()
            assert {gap["reason"] for gap in report["gaps"]} == expected
            assert "<unknown>" not in [row["name"] for row in report["functions"]]
