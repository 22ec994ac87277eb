"""The recorder in trouble: rings that it cannot read, a file that it cannot write, little disk."""

import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import XTRACE, Trace, build, run, run_on_small_disk, succeed, wait_until, xtrace

# Does as its arguments say, in order.
ACTOR = r"""
    #include <pthread.h>
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    void tick(void) {}
    void tock(void) {}
    void *body(void *count) { for (long n = (long)count; n--;) tock(); return 0; }
    int main(int argc, char **argv) {
        pthread_t thread;
        int recorder = getppid();
        for (char **word = argv + 1; *word; word += 2) {
            long count = atol(word[1]);
            switch (**word) {
            case 'c': while (count--) tick(); break;
            case 'k': kill(recorder, count); break;
            case 's': system(word[1]); break;
            case 'd': if (fork()) return 0; break;
            case 'w': puts(word[1]); fflush(stdout); getchar(); break;
            case 't':
                while (count--) {
                    pthread_create(&thread, 0, body, (void *)10);
                    pthread_join(thread, 0);
                }
            }
        }
    }
    """
STOP, GO_ON, KILL = (("kill", int(s)) for s in (signal.SIGSTOP, signal.SIGCONT, signal.SIGKILL))


@pytest.fixture
def actor():
    return build("actor.c", ACTOR, "-pg")


def start(*words):
    """Returns once the program waits."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    recorder = subprocess.Popen([XTRACE, "record", *map(str, words)], text=True, **pipes)
    assert recorder.stdout.readline()
    return recorder


def resume(recorder):
    """Returns once the program waits again."""
    print(file=recorder.stdin, flush=True)
    assert recorder.stdout.readline()


def files(pattern):
    return list(Path("xtrace.data").glob(f"run-*/{pattern}"))


def test_a_ring_that_cannot_be_read_holds_up_no_other(actor):
    # After a snapshot the recorder is sure to have the ring open.
    removal = ("shell", f"{XTRACE} ctl snapshot; rm xtrace.data/run-*/1.ring")
    result = succeed(XTRACE, "record", actor, *removal, "threads", 3)
    assert "No such file" in result.stderr
    assert files("*.ring") == [] and Trace().calls()["tock"] == 30
    assert ["damaged or missing" in gap for gap in Trace().gaps()] == [True]


def test_writing_goes_on_after_a_failure(actor):
    with start(actor, "wait", 1, "calls", 100000, "wait", 2) as recorder:
        usual = resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, (4000, usual[1]))
        resume(recorder)
        wait_until(lambda: os.path.getsize("xtrace.data/events") == 4000)
        resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, usual)
        wait_until(lambda: os.path.getsize("xtrace.data/events") > 4000)
    assert files("*.ring") == [] and Trace().gaps() == []
    assert Trace().calls()["tick"] == 100000


def test_the_disk_that_a_stopped_recorder_cost_is_given_back(actor):
    Path("probe").write_bytes(bytes(8192))
    if run("fallocate", "--punch-hole", "--length=4096", "probe").returncode:
        pytest.skip("this file system cannot make holes")
    with start(actor, *STOP, "calls", 1000000, *GO_ON, "wait", 1):
        succeed(XTRACE, "ctl", "snapshot")
        (ring,) = files("*.ring")
        assert ring.stat().st_blocks * 512 < 3 << 20
    assert Trace().calls()["tick"] == 1000000 and Trace().gaps() == []


def test_what_was_spilled_before_the_disk_filled_is_kept(actor):
    words = [actor, *STOP, "calls", 2000000, *GO_ON]
    run_on_small_disk("16m", XTRACE, "record", "-d", "small/data", *words)
    assert Trace().gaps() == ["the recording stopped as the disk was nearly full"]
    assert Trace().calls()["tick"] > (8 << 20) / 16


def test_a_disk_that_another_program_fills_costs_no_earlier_call(actor):
    filling = ("shell", "cat /dev/zero >small/filler")
    words = ["-d", "small/data", actor, "calls", 300000, *filling, "calls", 300000]
    run_on_small_disk("16m", XTRACE, "record", "--keep-last=9M", *words)
    assert Trace().calls()["tick"] >= 300000 and not Trace().report()["complete"]


def test_threads_do_not_fill_the_disk_once_the_recorder_is_gone(actor):
    words = [actor, *KILL, "threads", 1000, "shell", "head -c 200000 /dev/zero >small/more"]
    # The pipe is there to wait for the program.
    script = '"$@" | cat; wc -c <small/more'
    command = ["sh", "-c", script, "sh", XTRACE, "record", "-d", "small/data", *words]
    assert run_on_small_disk("2m", *command).stdout == "200000\n"
    assert "nearly full" in Trace().gaps()[0]


def test_a_snapshot_that_would_stop_the_recording_is_refused(actor):
    snapshot = f"{XTRACE} ctl snapshot small/data"
    # After a snapshot elsewhere all events are stored. Leave the reserve and half their size.
    script = f"""
        {snapshot} -o elsewhere
        keep=$((4194304 + $(stat -c %s small/data/events) / 2))
        head -c $(($(stat -fc '%a * %S' small) - keep)) /dev/zero >small/filler
        {snapshot}
        rm small/filler
        """
    words = [actor, "calls", 300000, "shell", "sh script", "threads", 1]
    Path("script").write_text(script)
    result = run_on_small_disk("16m", XTRACE, "record", "-d", "small/data", *words)
    assert result.stdout == "elsewhere\n" and "No space left" in result.stderr
    assert Trace().gaps() == [] and Trace().calls()["tock"] == 10


def test_a_snapshot_taken_from_inside_goes_beside_the_directory(actor):
    with start(actor, "wait", 1):
        printed = succeed(XTRACE, "ctl", "snapshot", ".", cwd="xtrace.data").stdout
    assert printed == f"{Path('xtrace.data.1').resolve()}\n"


def test_max_size_holds_for_processes_that_make_no_calls():
    script = f"""
        while {XTRACE} ctl start; do :; done
        set -- xtrace.data/run-*/*; before=$#
        for n in 1 2 3; do {shutil.which("true")}; done
        set -- xtrace.data/run-*/*; test $before = $#
        """
    result = succeed(XTRACE, "record", "--max-size=50k", "sh", "-c", script)
    assert "stopped for good" in result.stderr and Trace().report()["complete"]


def test_a_ring_that_fills_after_max_size_is_no_failure(actor):
    """The calls fill the ring's first 512 slots, so it has to grow for main to be closed."""
    script = f"while {XTRACE} ctl start; do :; done; {XTRACE} ctl snapshot"
    succeed(XTRACE, "record", "--max-size=50k", actor, "calls", 255, "shell", script)
    assert Trace().report()["complete"] and Trace("xtrace.data.1").report()["complete"]
    assert files("*.ring") == []


@pytest.mark.parametrize("leave", [("daemon", 1), KILL], ids=["daemon", "killed"])
def test_a_program_that_outlives_the_recorder_can_be_stopped(actor, leave):
    with start(actor, *leave, "calls", 3, "wait", 1, "calls", 5, "wait", 2) as recorder:
        recorder.wait()
        assert "recorder has gone" in xtrace("ctl", "snapshot").stderr
        succeed(XTRACE, "ctl", "stop")
        resume(recorder)
    assert Trace().calls()["tick"] == 3
