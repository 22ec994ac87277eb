"""The data directory on the file systems that containers have, and in folders that are not ours."""

import os
import shutil
import stat
from pathlib import Path

import pytest
from api import WITH_PACKAGE
from harness import (
    NOBODY,
    RAW_FORK,
    ROOT,
    XTRACE,
    Trace,
    as_nobody,
    as_root,
    build,
    record,
    run,
    succeed,
    write,
    xtrace,
)

KINDS = ["overlay", "tmpfs", "fuse"]
EXIT_WITH_COUNT = "int main(int count, char **words) { return count - 1; }"


def shell_on(kind, script, **variables):
    """Runs a script with that file system on mount/. $X is xtrace."""
    env = {"X": str(XTRACE), **{name: str(value) for name, value in variables.items()}}
    result = run(ROOT / "tests/on-file-system", kind, "mount", "sh", "-ec", script, env=env)
    if result.returncode == 77:
        pytest.skip(f"{kind} cannot be mounted here: {result.stderr}")
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.mark.parametrize("kind", KINDS)
def test_a_thread_that_rests_keeps_its_ring(kind, python):
    """The recorder removes the ring of the thread that has ended, and so has looked at both."""
    script = """
        import glob, threading, time
        def query(): pass
        for count in 3, 100, 10000:
            for _ in range(count): query()
            thread = threading.Thread(target=query)
            thread.start()
            thread.join()
            while len(glob.glob("mount/data/run-*/*.ring")) > 1: time.sleep(0.01)
        """
    write("app.py", script)
    shell_on(kind, '"$X" record -d mount/data "$PY" app.py; cp -r mount/data .', PY=python)
    assert (Trace("data").calls()["query"], Trace("data").gaps()) == (10106, [])
    assert run(XTRACE, "check", "-d", "data", "--budget", "query 10").returncode == 1


ENDINGS = {
    "exit": "_exit(0)",
    "kill": "raise(SIGKILL)",
    "exec": 'execlp("sleep", "sleep", "100", NULL)',
    "exec-in-a-thread": "pthread_create(&thread, 0, replace, 0); pause()",
    "holding-a-robust-mutex": "pthread_mutex_lock(mutex); raise(SIGKILL)",
}


@pytest.mark.parametrize("fork", ["fork()", RAW_FORK], ids=["libc", "raw"])
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_ring_is_removed_however_its_thread_ends(ending, fork):
    if fork != "fork()" and ending not in ("exit", "exec"):
        fork = "_Fork()"
    source = r"""
        #define _GNU_SOURCE
        #include <errno.h>
        #include <glob.h>
        #include <pthread.h>
        #include <signal.h>
        #include <stdio.h>
        #include <sys/mman.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        void leaf(void) {}
        void *replace(void *unused) { execlp("sleep", "sleep", "100", NULL); }
        size_t rings(void) {
            glob_t found;
            return glob("xtrace.data/run-*/*.ring", 0, 0, &found) ? 0 : found.gl_pathc;
        }
        int main(void) {
            pthread_mutex_t *mutex = mmap(0, 4096, 3, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
            pthread_mutexattr_t kind = { 0 };
            pthread_t thread;
            int line[2], child;
            pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
            pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
            pthread_mutex_init(mutex, &kind);
            pipe2(line, 02000000);
            if (!(child = FORK)) { leaf(); ENDING; }
            close(line[1]);
            read(line[0], &kind, 1);
            while (rings() > 1) usleep(10000);
            kill(child, SIGKILL);
            printf("%d\n", pthread_mutex_lock(mutex) == EOWNERDEAD);
        }
        """
    source = source.replace("FORK", fork).replace("ENDING", ENDINGS[ending])
    trace = record(build("app.c", source, "-pg"))
    assert trace.calls()["leaf"] == 1
    assert trace.result.stdout == f"{int('robust' in ending)}\n"


def test_a_thread_that_ends_with_robust_mutexes_leaves_them_to_the_kernel():
    source = r"""
        #include <errno.h>
        #include <pthread.h>
        #include <stdio.h>
        pthread_mutex_t before, after, released;
        void traced(void) { pthread_mutex_lock(&after); pthread_mutex_unlock(&released); }
        __attribute__((no_instrument_function)) void *body(void *unused) {
            pthread_mutex_lock(&released);
            pthread_mutex_lock(&before);
            traced();
        }
        int main(void) {
            pthread_mutexattr_t kind = { 0 };
            pthread_t thread;
            pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
            pthread_mutex_init(&after, &kind);
            pthread_mutex_init(&released, &kind);
            pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
            pthread_mutex_init(&before, &kind);
            pthread_create(&thread, 0, body, 0);
            pthread_join(thread, 0);
            printf("%d %d %d\n", pthread_mutex_lock(&before) == EOWNERDEAD,
                   pthread_mutex_lock(&after) == EOWNERDEAD, pthread_mutex_lock(&released));
        }
        """
    trace = record(build("app.c", source, "-pg"))
    assert (trace.result.stdout, trace.calls()["traced"]) == ("1 1 0\n", 1)


def test_a_child_of_clone_can_lock_a_robust_mutex():
    source = r"""
        #define _GNU_SOURCE
        #include <pthread.h>
        #include <sched.h>
        #include <sys/wait.h>
        pthread_mutex_t mutex;
        __attribute__((no_instrument_function)) int child(void *unused) {
            return pthread_mutex_lock(&mutex) || pthread_mutex_unlock(&mutex);
        }
        int main(void) {
            static char stack[65536];
            pthread_mutexattr_t kind = { 0 };
            int status;
            pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
            pthread_mutex_init(&mutex, &kind);
            waitpid(clone(child, stack + sizeof(stack), SIGCHLD, 0), &status, 0);
            return status != 0;
        }
        """
    assert record(build("app.c", source, "-pg")).calls() == {"main": 1}


@pytest.mark.parametrize("kind", KINDS)
def test_a_mount_point_takes_one_trace_after_another(kind):
    build("app.c", EXIT_WITH_COUNT, "-pg")
    script = """
        mkdir mount/lost+found; chmod 775 mount
        "$X" record -d mount ./app
        "$X" record -d mount ./app a || :
        "$X" record -d mount/ ./app a b || :
        printf '#!/absent\\n' >stale; chmod +x stale
        "$X" record -d mount ./stale || :
        cp -a mount copy
        """
    shell_on(kind, script)
    assert (Trace("copy").info()["exit_status"], Trace("copy").gaps()) == (2, [])
    assert Path("copy").stat().st_mode & 0o777 == 0o775 and Path("copy/lost+found").is_dir()
    assert not Path("mount.old").exists()


@pytest.mark.parametrize("kind", KINDS)
def test_the_earlier_trace_stays_inside_a_mount_point(kind):
    build("app.c", EXIT_WITH_COUNT, "-pg")
    script = 'for n in "" a "a b"; do "$X" record -d mount ./app $n || :; done; cp -a mount copy'
    shell_on(kind, script)
    assert [Trace(name).info()["exit_status"] for name in ("copy", "copy/old")] == [2, 1]
    assert Trace("copy/old").gaps() == []


def test_a_trace_in_an_image_moves_aside():
    """overlayfs refuses to rename a folder of its lower layer."""
    build("app.c", EXIT_WITH_COUNT, "-pg")
    os.mkdir("mount.lower")
    record("-d", "xtrace.data", "./app")
    shutil.move("xtrace.data", "mount.lower/data")
    shell_on("overlay", '"$X" record -d mount/data ./app a || :; cp -a mount copy')
    (old,) = [path for path in ("copy/data/old", "copy/data.old") if os.path.exists(path)]
    assert [Trace(name).info()["exit_status"] for name in ("copy/data", old)] == [1, 0]


def test_the_working_directory_is_not_renamed():
    program = build("app.c", EXIT_WITH_COUNT, "-finstrument-functions")
    os.mkdir("here")
    for _ in range(2):
        succeed(XTRACE, "record", "-d", ".", program, cwd="here")
    assert Trace("here").calls() == Trace("here/old").calls() == {"main": 1}


def test_a_folder_named_old_that_is_no_trace_is_left_alone():
    program = build("app.c", EXIT_WITH_COUNT, "-pg")
    record(program)
    precious = write("xtrace.data/old/notes.txt", "precious")
    result = xtrace("record", program)
    assert result.returncode == 125 and "notes.txt is not part of a trace" in result.stderr
    assert precious.read_text() == "precious" and Trace().calls() == {"main": 1}


def test_a_trace_that_the_user_has_named_old_is_left_alone():
    program = build("app.c", EXIT_WITH_COUNT, "-pg")
    os.mkdir("traces")
    succeed(XTRACE, "record", "-d", "traces/old", program)
    result = xtrace("record", "-d", "traces", program)
    assert result.returncode == 125 and "traces/old is not part of a trace" in result.stderr


def test_a_recording_loads_its_trace_from_inside_a_mount_point(python):
    script = """
        import xtrace
        def leaf(): pass
        with xtrace.record("mount") as first: leaf()
        with xtrace.record("mount") as second: leaf(), leaf()
        print(first.load().calls("leaf"), second.load().calls("leaf"))
        """
    write("script.py", script)
    assert shell_on("tmpfs", '"$PY" script.py', PY=python, **WITH_PACKAGE).stdout == "1 2\n"


@as_root
def test_a_folder_of_another_user_holds_a_private_trace(public_folder, python):
    shared = public_folder / "shared"
    shared.mkdir()
    shared.chmod(0o1777)
    command = [public_folder / "bin/xtrace", "record", "-d", shared, python, "-c"]
    for count in 1, 2, 3:
        result = succeed(*as_nobody(), *command, "def f(): pass\n" + "f()\n" * count, cwd="/")
        assert result.stderr == ""
    assert [Trace(path).calls()["f"] for path in (shared, shared / "old")] == [3, 2]
    assert (shared.stat().st_uid, stat.S_IMODE(shared.stat().st_mode)) == (0, 0o1777)
    assert {(p.stat().st_uid, p.stat().st_mode & 0o77) for p in shared.iterdir()} == {(NOBODY, 0)}

    refused = run(*as_nobody(NOBODY - 1), *command, "pass", cwd="/")
    assert refused.returncode == 125 and "Permission denied" in refused.stderr
    assert Trace(shared).calls()["f"] == 3


@as_root
def test_a_umask_that_forbids_everything(public_folder, python):
    os.chown(public_folder, NOBODY, NOBODY)
    code = """if 1:
        import os, threading
        def leaf(): pass
        def work(): [leaf() for _ in range(5000)]
        os.umask(0o777)
        if not os.fork(): threading.Thread(target=work).start()
        else: os.wait()
        """
    succeed(*as_nobody(), "bin/xtrace", "record", python, "-c", code, cwd=public_folder)
    trace = Trace(public_folder / "xtrace.data")
    assert (trace.calls()["leaf"], trace.gaps()) == (5000, [])


def test_a_file_system_that_cannot_map_files_is_refused():
    result = shell_on("fuse-direct", '"$X" record -d mount/data touch ran || echo $?; ls mount')
    assert result.stdout == "125\n" and not Path("ran").exists()
    assert "cannot share files through memory" in result.stderr


def test_a_file_system_without_permissions_is_told_of():
    build("app.c", EXIT_WITH_COUNT, "-pg")
    script = """
        mkdir open; bindfs --no-allow-other -p a+rX mount open
        "$X" record -d open/data ./app; umount open
        """
    assert "other users can read the trace" in shell_on("fuse", script).stderr


def test_a_file_system_that_runs_no_programs(python):
    script = """
        mount -o remount,noexec mount
        XDG_CACHE_HOME=$PWD/mount/cache "$X" record -d mount/data -P main ./app
        cp -r mount/data xtrace.data
        """
    build("app.c", EXIT_WITH_COUNT)
    shell_on("tmpfs", script)
    assert (Trace().calls(), Trace().gaps()) == ({"main": 1}, [])
