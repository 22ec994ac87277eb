"""Nothing is dropped, whatever happens to the program or the recorder; damage is reported."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import forge
import pytest
import stored
from harness import (
    ROOT,
    XTRACE,
    Trace,
    build,
    on_pythons,
    record,
    record_python,
    wait_until,
    xtrace,
)


@on_pythons("2.7", "system", "3.14")
@pytest.mark.parametrize(
    "ending, status",
    [
        ("os.kill(os.getpid(), 9)", -signal.SIGKILL),
        ("crash()", -signal.SIGSEGV),
        ("os._exit(5)", 5),
    ],
)
def test_every_call_survives_a_sudden_end(python, ending, status):
    library = build(
        "lib.c", "void step(void) {} void crash(void) { *(volatile int *)0 = 0; }", "-pg", "-shared"
    )
    trace = record_python(
        python,
        f"""
        import ctypes, os, resource
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        library = ctypes.CDLL("{library}")
        step, crash = library.step, library.crash
        def leaf(): step()
        def last(): {ending}
        for _ in range(123456): leaf()
        last()
        """,
        status=status,
    )
    calls = trace.calls()
    assert (calls["leaf"], calls["step"]) == (123456, 123456)
    assert trace.tree("-F", "last") == ("last(crash?)?" if ending == "crash()" else "last?")
    info = trace.info()
    assert (info["exit_status"], info["signal"]) == ((5, None) if status > 0 else (None, -status))


# Makes a million calls, twice several rings' worth, for each line that it reads.
ON_DEMAND = r"""
    #include <stdio.h>
    void leaf(void) {}
    void batch(void) { for (int i = 0; i < 1000000; i++) leaf(); }
    int main(void) {
        while (getchar() == '\n') { batch(); puts("done"); fflush(stdout); }
    }
    """


@pytest.fixture
def recorder():
    process = subprocess.Popen(
        [XTRACE, "record", build("app.c", ON_DEMAND, "-pg")],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
    )
    yield process
    process.kill()
    process.communicate()


def run_batch(process):
    process.stdin.write(b"\n")
    assert process.stdout.readline() == b"done\n"


def test_stopped_recorder_loses_nothing(recorder):
    run_batch(recorder)
    for _ in range(2):
        recorder.send_signal(signal.SIGSTOP)
        run_batch(recorder)
        recorder.send_signal(signal.SIGCONT)
        run_batch(recorder)
    recorder.communicate()
    assert Trace().calls() == {"main": 1, "batch": 5, "leaf": 5000000}
    assert Trace().gaps() == []
    assert not list(Path("xtrace.data").glob("*/*.ring"))


def test_killed_recorder_loses_nothing(recorder):
    run_batch(recorder)
    recorder.kill()
    run_batch(recorder)
    recorder.communicate()
    assert Trace().calls() == {"main": 1, "batch": 2, "leaf": 2000000}
    assert Trace().gaps() == []
    assert Trace().info()["exit_status"] is None


def test_a_recording_in_progress_can_be_read_but_not_replaced(recorder):
    run_batch(recorder)
    wait_until(lambda: Trace().calls()["leaf"] == 1000000)
    assert Trace().gaps() == ["the recording is still going on"]
    second = xtrace("record", "true")
    assert second.returncode == 125 and "another xtrace is recording" in second.stderr


def disk_usage():
    return sum(path.stat().st_size for path in Path("xtrace.data").rglob("*") if path.is_file())


def test_a_call_takes_at_most_four_bytes():
    record(build("app.c", ON_DEMAND, "-pg"), stdin="\n")
    assert disk_usage() <= 4 * 1000000


def test_short_threads_take_little_disk():
    program = build(
        "app.c",
        """
        #include <pthread.h>
        void *body(void *unused) { return 0; }
        int main(void) {
            pthread_t thread;
            for (int i = 0; i < 1000; i++) {
                pthread_create(&thread, 0, body, 0);
                pthread_join(thread, 0);
            }
        }
        """,
        "-pg",
    )
    assert record(program).calls()["body"] == 1000
    assert disk_usage() <= 1000 * 200


@pytest.mark.parametrize("clock", ["tsc", "monotonic"])
def test_times_follow_the_programs_own_clock(python, clock):
    """The nap is long enough for the low half of either clock to wrap."""
    trace = record_python(
        python,
        """
        import time
        def nap():
            start = time.monotonic_ns()
            time.sleep(4.4)
            return time.monotonic_ns() - start
        start = time.monotonic_ns()
        inside = nap()
        print(inside, time.monotonic_ns() - start)
        """,
        f"--clock={clock}",
    )
    inside, outside = map(int, trace.result.stdout.split())
    assert inside * 0.999 <= trace.rows()["nap"]["total_ns"] <= outside * 1.001
    assert trace.info()["clock"] == clock


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data.rstrip(b"\0")) * 2 // 3] ^= 4
    path.write_bytes(data)


def cut_short(path):
    os.truncate(path, len(path.read_bytes().rstrip(b"\0")) - 20)


@pytest.mark.parametrize("damage", [flip_a_bit, cut_short, os.unlink])
@pytest.mark.parametrize("name", ["events", "*/1.log"])
def test_damage_is_never_passed_off_as_whole(damage, name):
    record(build("app.c", ON_DEMAND, "-pg"), stdin="\n")
    damage(next(Path("xtrace.data").glob(name)))
    for command in ("report", "replay", "info"):
        result = xtrace(command, "-D", "2")
        assert result.returncode == 0
        assert "the trace is incomplete" in result.stderr
    assert not Trace().report()["complete"]


def test_chunks_after_a_damaged_one_keep_their_stack():
    record(build("app.c", ON_DEMAND, "-pg"), stdin="\n")
    calls = {sum(word & 15 == forge.CALL for word in chunk.words) for chunk in stored.chunks()}
    flip_a_bit(Path("xtrace.data/events"))
    assert Trace().tree("-D", "2") == "main(batch?)? ^main(^batch)"
    assert 1000000 - Trace().calls("-F", "batch")["leaf"] in calls


def test_stored_sample_of_format_1_opens_whole():
    """It has chunks, a ring that outlived the recorder, and names of binaries that are gone."""
    shutil.copytree(ROOT / "tests/samples/format-1", "xtrace.data")
    trace = Trace()
    assert trace.gaps() == []
    assert trace.trees("-F", "main") == [
        "main(numbers~ >numbers bounce(back(fail!)))",
        "^main(linger?)?",
    ]


def test_stored_sample_from_aarch64_opens_whole():
    """The others are from x86-64. This had pages of 16 KiB and a slow counter, and has a ring."""
    shutil.copytree(ROOT / "tests/samples/format-1-aarch64", "xtrace.data")
    trace = Trace()
    assert trace.gaps() == []
    assert trace.trees("-N", "_ctypes*", "-N", "posix*") == [
        "main(scale nap(time.sleep))",
        "^main(linger(time.sleep)?)?",
    ]
    assert r"scale(by=1.5, letter='\xc8', count=-4) = -6.0;" in trace.replay()
    assert round(trace.rows()["nap"]["total_ns"] / 1e6) == 50
    assert trace.rows()["burn"]["cpu_ns"] == trace.rows()["scale"]["cpu_ns"] > 0


def test_stored_sample_with_waits_values_and_tasks_opens_whole():
    shutil.copytree(ROOT / "tests/samples/format-1-rich", "xtrace.data")
    trace = Trace()
    assert trace.gaps() == []
    text = trace.read("replay")
    assert "work(size=3, name='text')" in text and "/* slept 50." in text
    assert "young" in [row["name"] for row in trace.report("--group-by=task")["groups"]]
    answer = json.loads(trace.read("whatif", "--speedup=work=100", "--format=json"))
    assert round((answer["baseline_ns"] - answer["predicted_ns"]) / 1e7) == 5


def test_stored_sample_with_costs_and_a_sampled_clock_opens_whole():
    shutil.copytree(ROOT / "tests/samples/format-1-net", "xtrace.data")
    report = Trace().report()
    assert Trace().calls() == {"main": 1, "leaf": 499500}
    assert report["complete"] and report["estimated"]
    assert (report["total_ns"], report["tracer_ns"]) == (9492011, 7192808)
