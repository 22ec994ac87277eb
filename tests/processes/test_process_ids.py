"""Processes and threads that have the same id, in PID namespaces or one after the other."""

import json
import textwrap
from pathlib import Path

import pytest
import viewers
from api import WITH_PACKAGE
from harness import KEEP, XTRACE, Trace, build, succeed, write, xtrace
from namespaces import AS_PROCESS_1, MAY_UNSHARE, UNSHARE, needs_namespaces  # noqa: F401

JOB = """
    import sys, threading, time
    def step(): pass
    def job(count):
        for _ in range(count): step()
    def spin():
        start = time.thread_time()
        while time.thread_time() - start < 0.1: sum(range(20000))
    thread = threading.Thread(target=job, args=[10 * int(sys.argv[1])])
    thread.start()
    job(int(sys.argv[1]))
    thread.join()
    if sys.argv[2:]: spin()
    """

# Two jobs at once, each with a process 1 and a thread 2.
TWO_JOBS = 'unshare -pf "$0" -S job.py 1 & unshare -pf --mount-proc "$0" -S job.py 2; wait'

# As bubblewrap and its like do it, without fork's handlers.
SANDBOX = """
    #define _GNU_SOURCE
    #include <sched.h>
    #include <stdlib.h>
    #include <sys/syscall.h>
    #include <sys/wait.h>
    #include <unistd.h>
    int main(int argc, char **argv) {
        if (!syscall(SYS_clone, CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0))
            if (!getenv("WITH_INIT") || !fork()) execv(argv[1], argv + 1);
        wait(NULL);
    }
    """

NEXT_PID = """
def next_pid(pid):
    with open("/proc/sys/kernel/ns_last_pid", "w") as file: file.write(str(pid - 1))
"""


def record(*words, within=MAY_UNSHARE):
    write("job.py", JOB)
    result = succeed(*within, XTRACE, "record", "--no-libcall", *words)
    assert result.stderr == ""
    trace = Trace(result=result)
    assert trace.gaps() == []
    return trace


def script(source):
    return write("script.py", UNSHARE + NEXT_PID + textwrap.dedent(source))


def steps_by(trace, group):
    """Each row's id and its number of calls to step()."""
    rows = trace.report("-F", "step", f"--group-by={group}")["groups"]
    assert len({row[group] for row in rows}) == len({row["name"] for row in rows}) == len(rows)
    return sorted((row["pid" if group == "process" else "tid"], row["calls"]) for row in rows)


def gain(trace):
    """Of a spin() that takes no time, in seconds."""
    answer = json.loads(trace.read("whatif", "--format=json", "--speedup=spin=100"))
    return (answer["baseline_ns"] - answer["predicted_ns"]) / 1e9


def test_children_that_are_each_process_1_stay_apart(python):
    trace = record("sh", "-c", TWO_JOBS, python)
    assert steps_by(trace, "process") == [(1, 11), (1, 22)]
    assert steps_by(trace, "thread") == [(1, 1), (1, 2), (2, 10), (2, 20)]

    # Each has been forked by an unshare of its own, and has then called exec.
    images = {image["id"]: image for image in trace.info()["processes"]}
    jobs = [image for image in images.values() if image["python"]]
    forks = [images[job["parent"]] for job in jobs]
    assert [image["origin"] for image in jobs + forks] == ["exec", "exec", "fork", "fork"]
    assert [job["process"] for job in jobs] == [fork["id"] for fork in forks]
    assert [job["command"][-8:] for job in jobs] == [fork["command"][-8:] for fork in forks]

    for job in jobs:
        name, count = f"1#{job['process']}", int(job["command"][-1])
        assert f"process {name}  exec" in trace.read("info")
        assert trace.calls("--pid", name)["step"] == 11 * count
        (thread,) = (f"2#{t['thread']}" for t in job["threads"] if t["tid"] == 2)
        assert trace.calls("--tid", thread)["step"] == 10 * count
        assert trace.replay("-F", "step").count(f" {thread}] |") == 10 * count

    assert trace.calls("--pid", "1")["step"] == 33
    assert "several processes had the id 1" in xtrace("report", "--pid=1").stderr
    assert "no process 1#999 made any calls" in xtrace("report", "--pid=1#999").stderr
    assert "takes ids" in xtrace("report", "--pid=1#").stderr

    source = """
        import collections, xtrace
        trace = xtrace.load(only="job")
        ends = collections.Counter(e.thread for e in trace.events() if e.event == "exit")
        assert ends == {row.thread: row.calls for row in trace.groups("thread")}, ends
        print(sorted(xtrace.load(pid=row.name).calls("step") for row in trace.groups("process")))
        """
    assert succeed(python, write("read.py", source), env=WITH_PACKAGE).stdout == "[11, 22]\n"


@pytest.mark.parametrize("form", ["perfetto", "chrome"])
def test_viewers_get_distinct_ids(python, form):
    record("sh", "-c", TWO_JOBS, python).read(
        "export", f"--format={form}", "-F", "step", "-o", "out"
    )
    tracks = sorted(viewers.perfetto_tracks("out"), key=lambda track: len(track.slices))
    assert [len(track.slices) for track in tracks] == [1, 2, 10, 20]
    assert len({track.tid for track in tracks}) == 4
    assert tracks[0].pid == tracks[2].pid != tracks[1].pid == tracks[3].pid
    assert "job.py 1 (pid 1#" in tracks[0].process and "job.py 2 (pid 1#" in tracks[1].process


def test_the_page_names_each_process_and_thread(python, page):
    record("sh", "-c", TWO_JOBS, python)
    page.view("-F", "job")
    names = "[track.groups[0].title, data.tracks.tid[track.row]]"
    shown = page.evaluate(f"currentView().tracks.list.map(track => {names})")
    processes, threads = map(set, zip(*shown))
    assert [title.split("#")[0] for title in processes] == ["Process 1"] * 2
    assert sorted(label.split("#")[0] for label in threads) == ["1", "1", "2", "2"]


@pytest.mark.parametrize(
    "command",
    [
        'unshare -pf "$0" -S job.py 1 spin',
        'unshare -pf --mount-proc unshare -pf unshare -pf "$0" -S job.py 1 spin',
        '"$0" -S script.py 1 spin',
        './sandbox "$0" -S job.py 1 spin',
        'WITH_INIT=1 ./sandbox "$0" -S job.py 1 spin',
    ],
    ids=["forked", "nested", "spawned", "cloned", "cloned-with-init"],
)
def test_a_parent_waits_for_a_child_that_it_knows_by_another_pid(python, command):
    script("""
        import subprocess, sys
        unshare()
        subprocess.run([sys.executable, "-S", "job.py", *sys.argv[1:]])
        """)
    build("sandbox.c", SANDBOX)
    trace = record("--waits", "sh", "-c", f"{command}; {command}; :", python)
    assert gain(trace) > 0.15
    assert [image["origin"] for image in trace.info()["processes"]].count("start") == 1

    # The scheduler knows those threads by other ids too. It may tell nothing at all.
    threads = json.loads(trace.read("waits", "--format=json"))["threads"]
    assert len({thread["switches"] for thread in threads}) == 1


def test_a_parent_waits_for_such_a_child_where_there_is_no_proc(python):
    source = """
        import os, subprocess, sys
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/proc"], check=True)
        unshare()
        os.waitpid(os.fork() or os.execl(sys.executable, "python", "-S", "job.py", "1", "spin"), 0)
        """
    write("job.py", JOB)
    succeed(
        *MAY_UNSHARE,
        XTRACE,
        "record",
        "--no-libcall",
        "--waits",
        "unshare",
        "-m",
        python,
        script(source),
    )
    assert gain(Trace()) > 0.075


def test_ids_that_are_used_again_are_new_processes_and_threads(python):
    source = """
        import os, subprocess, sys, threading
        def step(): pass
        def work():
            if threading.get_native_id() == 500:
                for _ in range(counts.pop()): step()
        counts = [2, 1]
        while counts:  # an id is free only some time after the join
            next_pid(500)
            thread = threading.Thread(target=work)
            thread.start()
            thread.join()
        # The first is killed, and so leaves no sign that it has ended.
        killed = "import os, time\\ndef step(): os.kill(os.getpid(), 9)\\ntime.sleep(0.02); step()"
        for words in ["-c", killed], ["job.py", "2"]:
            next_pid(600)
            subprocess.run([sys.executable, "-S", *words])
        """
    trace = record(python, script(source), within=AS_PROCESS_1)
    assert steps_by(trace, "thread") == [(500, 1), (500, 2), (600, 1), (600, 2), (601, 20)]
    assert steps_by(trace, "process")[1:] == [(600, 1), (600, 22)]
    assert [image["origin"] for image in trace.info()["processes"]] == ["start", "spawn", "spawn"]


def test_a_vfork_child_may_have_its_parents_pid():
    source = """
        #define _GNU_SOURCE
        #include <sched.h>
        #include <sys/wait.h>
        #include <unistd.h>
        KEEP void step(void) { EFFECT; }
        int main(int argc, char **argv) {
            step();
            if (argc > 1) return 0;
            unshare(CLONE_NEWPID);
            if (!vfork()) { step(); execl(argv[0], argv[0], "child", NULL); _exit(1); }
            wait(NULL);
            step(); step();
        }
        """
    trace = record("unshare", "-pf", build("app.c", KEEP + source, "-pg"))
    assert steps_by(trace, "process") == [(1, 2), (1, 3)]
    assert " vfork 1#" in trace.read("info")


def test_each_process_1_has_its_own_gaps():
    static = build("static.c", "int main() {}", "-static")
    succeed(
        *MAY_UNSHARE, XTRACE, "record", "sh", "-c", 'unshare -pf "$0"; unshare -pf "$0"; :', static
    )
    first, second = Trace().report()["gaps"]
    assert (first["pid"], second["pid"], first["reason"]) == (1, 1, second["reason"])
    assert first["process"] != second["process"]


def test_keep_last_drops_the_logs_of_just_those_that_have_gone(python):
    """Log 3 is of a process 1 that has ended. The shell runs on, as a pid that xtrace lacks."""
    write(
        "long.py",
        """
        import os, random
        def step(): pass
        def other(): pass
        (run,) = (name for name in os.listdir("xtrace.data") if name.startswith("run-"))
        while any(os.path.exists(f"xtrace.data/{run}/{n}.log") for n in (2, 3, 4)):
            for _ in range(20000): random.choice([step, other])()
        print(*os.listdir(f"xtrace.data/{run}"))
        """,
    )
    inner = 'echo 899 >/proc/sys/kernel/ns_last_pid; sh -c \'"$0" -S long.py; :\' "$0"; :'
    command = 'unshare -pf sleep 0.02; unshare -pf --mount-proc sh -c "$1" "$0"; :'
    words = ["--no-libcall", "--keep-last=300k", "sh", "-c", command, python, inner]
    files = succeed(*AS_PROCESS_1, XTRACE, "record", *words).stdout.split()
    assert {name for name in files if name.endswith(".log")} == {
        f"{number}.log" for number in (1, 5, 6, 7, 8, 9)
    }
    trace = Trace()
    assert trace.report()["complete"]
    (job,) = (image for image in trace.info()["processes"] if image["python"])
    assert job["parent_pid"] == 900


def test_the_runtime_does_not_take_process_1_of_a_namespace_that_the_program_has_unshared(python):
    """If its helper did, and then ended, every later fork would fail."""
    source = """
        unshare()
        import _sqlite3, os
        _sqlite3.complete_statement("")
        print(os.waitpid(os.fork() or os._exit(os.getpid()), 0)[1] >> 8)
        """
    cold = {"XDG_CACHE_HOME": str(Path("cache").absolute())}
    result = succeed(*MAY_UNSHARE, XTRACE, "record", python, script(source), env=cold)
    assert result.stdout == "1\n"
    assert (Trace().calls()["_sqlite3.complete_statement"], Trace().gaps()) == (1, [])
