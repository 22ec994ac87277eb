"""Recording under mpirun, srun and torchrun, which are known by their variables."""

import os
import pty
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from api import WITH_PACKAGE
from harness import XTRACE, Trace, succeed, wait_until, write, xtrace

HOST = socket.gethostname()
WORK = "def work(): pass\nwork()"
PROGRAM = [sys.executable, "-S", "-c", WORK]
LAUNCHERS = {
    "openmpi": "OMPI_COMM_WORLD_RANK={rank} OMPI_COMM_WORLD_SIZE={size}",
    "any other": "XTRACE_RANK={rank} XTRACE_RANKS={size} PMI_RANK=3 PMI_SIZE=4",
    "mpich": "PMI_RANK={rank} PMI_SIZE={size}",
    "srun": "SLURM_PROCID={rank} SLURM_NTASKS={size} SLURM_STEP_NUM_TASKS={size}",
    "torchrun": "RANK={rank} WORLD_SIZE={size} LOCAL_RANK=0",
    "torchrun in srun": "RANK={rank} WORLD_SIZE={size} LOCAL_RANK=0 "
    "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2",
}


def variables(rank, size, launcher="openmpi"):
    words = LAUNCHERS[launcher].format(rank=rank, size=size).split()
    return dict(word.split("=") for word in words)


def launch(size, directory="job", launcher="openmpi"):
    def start(rank):
        env = variables(rank, size, launcher)
        return succeed(XTRACE, "record", "-d", directory, *PROGRAM, env=env).stderr

    with ThreadPoolExecutor(size) as pool:
        assert list(pool.map(start, range(size))) == [""] * size


def places(directory="job"):
    info = Trace(directory).info()
    assert info["complete"]
    return [(process["host"], process["rank"]) for process in info["processes"]]


def ranks(size):
    return [(HOST, rank) for rank in range(size)]


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_each_rank_has_a_folder_of_its_own(launcher):
    launch(2, "new/job", launcher)
    assert sorted(os.listdir("new/job")) == ["rank-0", "rank-1"]
    assert places("new/job") == ranks(2)
    assert Trace("new/job").calls()["work"] == 2


@pytest.mark.parametrize(
    "words",
    [
        "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=4",  # a batch script
        "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1",
        "RANK=1 WORLD_SIZE=2",
        "PMI_RANK=2 PMI_SIZE=2",
        "PMI_RANK=-1 PMI_SIZE=2",
        "PMI_RANK= PMI_SIZE=2",
        "PMI_RANK=4294967296 PMI_SIZE=2",
    ],
)
def test_what_is_no_rank_of_a_job_records_as_ever(words):
    succeed("env", *words.split(), XTRACE, "record", "-d", "job", *PROGRAM)
    assert Path("job/header").exists()
    assert places() == [(HOST, None)]


def test_a_shell_in_an_allocation_is_no_rank_but_what_its_srun_starts_is():
    env = variables(0, 4, "srun") | {"SLURM_PTY_PORT": "1"}
    leader, follower = pty.openpty()
    command = ["setsid", "--wait", "--ctty", XTRACE, "record", "-d", "shell", *PROGRAM]
    subprocess.run(command, stdin=follower, env=os.environ | env, check=True, timeout=60)
    os.close(leader)
    os.close(follower)
    assert places("shell") == [(HOST, None)]
    succeed(XTRACE, "record", "-d", "job", *PROGRAM, env=env)
    assert places("job/rank-0") == [(HOST, 0)]


def test_placeholders():
    launch(2, "a/%h/%r-100%%-%x")
    assert sorted(os.listdir(f"a/{HOST}")) == ["0-100%-%x", "1-100%-%x"]
    launch(2, "b/%h")
    assert sorted(os.listdir(f"b/{HOST}")) == ["rank-0", "rank-1"]
    assert places("a") == places("b") == ranks(2)
    result = succeed("sh", "-c", 'echo $$; exec "$@"', "-", XTRACE, "record", "-dc/%p.%r", *PROGRAM)
    assert os.listdir("c") == [f"{result.stdout.strip()}.0"]
    assert "%r stands for 0" in result.stderr
    write("file", "")
    assert "cannot create file/x: Not a dir" in xtrace("record", "-dfile/x/%p", *PROGRAM).stderr


def test_jobs_and_single_traces_replace_each_other():
    for _ in range(2):
        succeed(XTRACE, "record", "-d", "job", *PROGRAM)
        assert places() == [(HOST, None)]
        launch(6)
        assert places() == ranks(6)
        assert places("job/single.old") == [(HOST, None)]
        launch(3)
        assert places() == ranks(3)
        assert places("job/rank-5.old") == [(HOST, 5)]
    assert places("job.old") == ranks(3)


def test_the_users_files_in_a_jobs_folder_stay():
    for name in "job/header", "job/events", "job/rank-7/notes":
        write(name, "mine")
    launch(2)
    assert "is not part of a trace" in xtrace("record", "-d", "job", *PROGRAM).stderr
    for name in "job/header", "job/events", "job/rank-7/notes":
        assert Path(name).read_text() == "mine"


@pytest.mark.parametrize("first, second", [({}, variables(0, 2)), (variables(0, 2), {})])
def test_a_recording_that_goes_on_is_not_replaced(first, second):
    command = [XTRACE, "record", "-d", "job", "sh", "-c", ": >ready; read line"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=os.environ | first):
        wait_until(Path("ready").exists)
        result = xtrace("record", "-d", "job", *PROGRAM, env=second)
    assert "another xtrace is recording into" in result.stderr


def test_traces_of_two_jobs_are_remarked_on():
    launch(3, "job/%r")
    launch(2, "job/%r")
    assert "are of several jobs" in xtrace("report", "-d", "job").stderr


def test_a_launcher_under_record_has_no_rank_and_a_ranks_children_have_its_rank():
    write("rank.py", "import os\nif os.fork(): os.wait()\n" + WORK)
    start = f"RANK=$rank WORLD_SIZE=3 LOCAL_RANK=$rank {sys.executable} -S rank.py"
    script = f"for rank in 0 1 2; do {start}; done"
    succeed(XTRACE, "record", "-d", "job", "sh", "-c", script, env=variables(1, 2, "srun"))
    assert places("job/rank-1")[0] == (HOST, None)
    rows = Trace("job/rank-1").report("--group-by=rank", "--sort=name", "-F", "work")["groups"]
    assert [(row["rank"], row["calls"]) for row in rows] == [(0, 2), (1, 2), (2, 2)]


def test_a_process_has_the_host_name_that_it_sees():
    if subprocess.run(["unshare", "-Uru", "true"]).returncode:
        pytest.skip("needs user namespaces")
    script = 'hostname far; exec "$@"'
    succeed(XTRACE, "record", "-d", "job", "unshare", "-Uru", "sh", "-c", script, "-", *PROGRAM)
    assert "(on far)" in Trace("job").read("report", "--group-by=process")


def test_stacks_and_waits_name_the_rank():
    program = [sys.executable, "-S", "-c", "import os\ndef work(): os._exit(0)\nwork()"]
    succeed(XTRACE, "record", "--waits", "-d", "job/%r", *program, env=variables(1, 2))
    for command in "stacks", "waits":
        assert f"(rank 1 on {HOST})" in Trace("job/1").read(command)


def test_record_in_python():
    write(
        "100%h/app.py",
        """
        import os, sys, xtrace
        def work(): pass
        block = xtrace.record(sys.argv[1])
        for _ in range(2):
            with block: work()
        assert block.load().calls("work") == 1
        print(os.path.relpath(block.directory).replace(str(os.getpid()), "PID"))
        """,
    )
    env = WITH_PACKAGE | variables(1, 2)
    for pattern, path in ("job", "job/rank-1"), ("out/%h.%p", f"out/{HOST}.PID"):
        assert (
            succeed(sys.executable, "app.py", pattern, env=env, cwd="100%h").stdout == path + "\n"
        )
    assert places("100%h/job/rank-1") == [(HOST, 1)]
