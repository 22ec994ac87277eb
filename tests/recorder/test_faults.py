"""Whatever fails around it, the program runs on, and the trace is exact or says that it is not."""

import collections
import concurrent.futures
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    ROOT,
    XTRACE,
    Trace,
    build,
    on_pythons,
    record,
    record_default,
    run,
    run_on_small_disk,
    succeed,
    write,
    xtrace,
)

FOREVER = 1 << 30
NO_PTRACE = 77
WARNING = "xtrace: the trace is incomplete"


def program_errors(result):
    return [line for line in result.stderr.splitlines() if not line.startswith("xtrace: ")]


def check_gaps_are_told(directory="xtrace.data", cause=""):
    for command in ("report", "replay", "info"):
        result = succeed(XTRACE, command, "-d", directory, "-D", "2")
        assert WARNING in result.stderr and cause in result.stderr, result.stderr


def check_exact_or_told(result, expected, directory="xtrace.data"):
    """Returns whether the trace is complete."""
    report = Trace(directory).report()
    calls = collections.Counter()
    for row in report["functions"]:
        calls[row["name"]] += row["calls"]
    if report["complete"]:
        assert {name: calls[name] for name in expected} == expected
    else:
        assert all(calls[name] <= count for name, count in expected.items())
        assert WARNING in result.stderr
        check_gaps_are_told(directory)
    return report["complete"]


# Failing each system call in turn.


@pytest.fixture(scope="module")
def inject(tmp_path_factory):
    program = tmp_path_factory.mktemp("inject") / "inject"
    succeed("gcc", "-O2", ROOT / "tests/tools/inject.c", "-o", program)
    if run(program, os.devnull, "all", 0, 0, shutil.which("true")).returncode == NO_PTRACE:
        pytest.skip("ptrace is not allowed here")
    return program


class Subject:
    """A command that is recorded many times, each with other system calls failing."""

    def __init__(self, inject, options, command, expected):
        self.inject, self.options, self.command = inject, options, command
        self.expected = expected
        self.normal = run(*command)
        assert self.normal.stdout and self.normal.returncode == 3

        # The first run fills the cache of plans, and so makes other calls than the rest.
        for _ in range(2):
            self.calls, complete = self.record(("all", 0, 0))
            assert complete

    def record(self, failure):
        label = "-".join(map(str, failure))
        log, directory = Path(f"{label}.calls"), f"{label}.data"
        result = xtrace(
            "record", "-d", directory, *self.options, self.inject, log, *failure, *self.command
        )
        try:
            assert (result.returncode, result.stdout) == (3, self.normal.stdout)
            assert program_errors(result) == []
            complete = check_exact_or_told(result, self.expected, directory)
        except AssertionError as error:
            raise AssertionError(f"with {label} failing: {error}\n{result.stderr}") from error
        shutil.rmtree(directory)
        return log.read_text().splitlines(), complete

    def sweep(self, failures):
        """Returns the failures that left a gap."""
        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            outcomes = dict(zip(failures, pool.map(self.record, failures)))

        # A few calls are not made in every run, such as those of a thread that is still ending.
        struck = sum(any("failed" in call for call in calls) for calls, _ in outcomes.values())
        assert struck >= 0.9 * len(failures)
        return [failure for failure, (_, complete) in outcomes.items() if not complete]

    def each_once(self):
        counts = collections.Counter(call for call in self.calls if call not in WAITS)
        return [(name, n, n) for name, count in counts.items() for n in range(1, count + 1)]

    def each_for_good(self, step):
        """A process that can never open or map the control file has no way to say so."""
        counts = collections.Counter(call for call in self.calls if call not in WAITS)
        return [(name, 1, FOREVER) for name in WAITS] + [
            (name, n, FOREVER)
            for name, count in counts.items()
            for n in range(2 if name == "openat" else 1, count + 1, step)
        ]


# How many of these are made depends on the recorder's pace.
WAITS = ("futex", "nanosleep")

NATIVE = r"""
    #include <dlfcn.h>
    #include <errno.h>
    #include <pthread.h>
    #include <stdio.h>
    #include <sys/wait.h>
    #include <unistd.h>
    long leaf(long n) { return n + 1; }
    long hidden(long n) { return leaf(n); }
    void *body(void *n) { return (void *)leaf((long)n); }
    int child(void) { return leaf(6); }
    int main(int argc, char **argv) {
        long total = 0;
        int forked, vforked;
        pthread_t thread;
        errno = EDOM;
        for (int i = 0; i < 2000; i++) total = leaf(total);
        printf("errno %d\n", errno);
        pthread_create(&thread, 0, body, (void *)hidden(total));
        pthread_join(thread, (void **)&total);
        if (!fork()) _exit(child());
        wait(&forked);
        if (!vfork()) _exit(child());
        wait(&vforked);
        long (*plain)(long) = dlsym(dlopen(argv[1], RTLD_NOW), "plain");
        printf("%ld %d %d %d\n", plain(total), forked, vforked, wait(0));
        return 3;
    }
    """


@pytest.fixture
def native(inject):
    library = build("plain.c", "long plain(long n) { return 2 * n; }", "-shared")
    return Subject(
        inject,
        ["-P", "plain@plain.so", "-N", "hidden"],
        [build("app.c", NATIVE, "-pg"), library],
        {"main": 1, "body": 1, "child": 2, "plain": 1},
    )


def test_each_system_call_fails_once_in_a_native_program(native):
    gaps = native.sweep(native.each_once())
    causes = {g[0] for g in gaps}
    assert {"pwrite64", "mmap", "mprotect"} <= causes
    assert not {"close", "munmap", "madvise", "get_robust_list", "prctl"} & causes
    # The recorder opens the file, or runs the helper, instead.
    assert {"openat", "clone", "execve"} <= set(native.calls) - causes


def test_each_system_call_fails_for_good_in_a_native_program(native):
    assert native.sweep(native.each_for_good(step=2))


SCRIPT = """
    import _thread, math, os
    def leaf(n): return math.gcd(n, 6)
    def body():
        results.append(leaf(4))
        done.release()
    def child(): os._exit(leaf(9))
    results = [sum(map(leaf, range(500)))]
    done = _thread.allocate_lock()
    done.acquire()
    if not os.fork(): child()
    results.append(os.wait()[1])
    _thread.start_new_thread(body, ())
    done.acquire()
    print(results, flush=True)
    os._exit(3)
    """


def sweep_python(inject, python, step):
    subject = Subject(
        inject,
        [],
        [python, "-S", write("script.py", SCRIPT)],
        {"leaf": 502, "math.gcd": 502, "body": 1, "child": 1, "posix.fork": 1},
    )
    gaps = subject.sweep(subject.each_once() + subject.each_for_good(step))
    assert {"pwrite64", "mmap", "mprotect"} <= {g[0] for g in gaps}


@on_pythons("3.8")
def test_hooks_that_the_runtime_sets_off_itself_survive_a_failed_mapping(inject, python):
    """Without its table, gc's functions are found as the runtime itself imports it."""
    subject = Subject(inject, [], [python, "-S", write("script.py", SCRIPT)], {"leaf": 502})
    assert subject.sweep([failure for failure in subject.each_once() if failure[0] == "mmap"])


def test_each_system_call_fails_in_python(inject, python):
    sweep_python(inject, python, step=8)


def test_no_system_call_works(inject):
    program = build("app.c", '#include <stdio.h>\nint main(void) { puts("ran"); }', "-pg")
    result = succeed(inject, "calls", "all", 1, FOREVER, XTRACE, "record", program)
    assert result.stdout == "ran\n" and WARNING in result.stderr
    check_gaps_are_told()


# Real limits.

# Runs the statements in BEFORE, then calls from a new thread, a child, and many new functions.
WORKER = r"""
    #include <errno.h>
    #include <fcntl.h>
    #include <pthread.h>
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/mman.h>
    #include <sys/resource.h>
    #include <sys/wait.h>
    #include <unistd.h>
    #define LIMIT(what, soft, hard) setrlimit(RLIMIT_##what, &(struct rlimit){ soft, hard })
    #define FOUR(f, n) f(n##0) f(n##1) f(n##2) f(n##3)
    #define SIXTEEN(f, n) FOUR(f, n##0) FOUR(f, n##1) FOUR(f, n##2) FOUR(f, n##3)
    #define MANY(f) SIXTEEN(f, 0) SIXTEEN(f, 1) SIXTEEN(f, 2) SIXTEEN(f, 3) \
                    SIXTEEN(f, 4) SIXTEEN(f, 5) SIXTEEN(f, 6) SIXTEEN(f, 7)
    #define DEFINE(n) void new##n(void) {}
    #define CALL(n) new##n();
    MANY(DEFINE)
    long leaf(long n) { return n + 1; }
    void *batch(void *n) {
        for (int i = 0; i < 300000; i++) n = (void *)leaf((long)n);
        return n;
    }
    static volatile int children;
    __attribute__((no_instrument_function)) static void on_child(int unused) { children++; }
    __attribute__((no_instrument_function)) int main(void) {
        static char stack[1 << 20];
        pthread_attr_t attributes;
        pthread_t thread;
        void *total = 0;
        int status;
        signal(SIGCHLD, on_child);
        free(malloc(1)); /* a thread needs a heap, which a limit may forbid */
        BEFORE;
        total = batch(total);
        MANY(CALL)
        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, stack, sizeof(stack));
        if (pthread_create(&thread, &attributes, batch, total)) return 1;
        pthread_join(thread, &total);
        if (!fork()) _exit(batch(0) != (void *)300000);
        wait(&status);
        kill(getppid(), SIGCONT);
        printf("%ld %d %d %d\n", (long)total, status, children, waitpid(-1, 0, __WALL));
        return 3;
    }
    """
WORK = {"leaf": 900000, "batch": 3, "new000": 1, "new733": 1}
WORKED = (3, "600000 0 1 -1\n", [])
STOP_RECORDER = "kill(getppid(), SIGSTOP)"


def worker(before):
    return build("app.c", WORKER.replace("BEFORE", before), "-pg")


def record_worker(before, *options):
    result = xtrace("record", *options, worker(before))
    assert (result.returncode, result.stdout, program_errors(result)) == WORKED
    return result


USE_UP_DESCRIPTORS = "LIMIT(NOFILE, 40, 40); while (dup(0) >= 0) {}"


@pytest.mark.parametrize(
    "before, options",
    [
        (USE_UP_DESCRIPTORS, ["-N", "new001"]),
        (f"{USE_UP_DESCRIPTORS}; {STOP_RECORDER}", []),
        ("LIMIT(NOFILE, 0, 40)", ["-N", "new001"]),
    ],
    ids=["used-up", "spilling", "none-allowed"],
)
def test_no_free_descriptor_loses_nothing(before, options):
    assert check_exact_or_told(record_worker(before, *options), WORK)
    assert Trace().calls()["new001"] == (0 if options else 1)


@on_pythons("system", "3.14t")
def test_no_free_descriptor_in_python_keeps_its_files_and_locks(python):
    trace = record_default(
        python,
        """
        import fcntl, os, resource, threading
        def leaf(): os.getpid()
        def batch():
            for _ in range(20000): leaf()
        locked = os.open("locked", os.O_CREAT | os.O_RDWR)
        fcntl.lockf(locked, fcntl.LOCK_EX)
        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))
        try:
            while True: os.dup(0)
        except OSError:
            batch()
        thread = threading.Thread(target=batch)
        thread.start()
        thread.join()
        for fd in range(40): os.fstat(fd)
        if not os.fork():
            try:
                fcntl.lockf(locked, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                os._exit(7)
            os._exit(0)
        print(os.wait()[1] >> 8, resource.getrlimit(resource.RLIMIT_NOFILE))
        """,
    )
    assert trace.result.stdout == "7 (40, 40)\n"
    assert trace.calls("-F", "leaf") == {"leaf": 40000, "posix.getpid": 40000}


@pytest.mark.parametrize(
    "before, cause",
    [
        ("LIMIT(NOFILE, 0, 0)", "Too many open files"),
        ("LIMIT(FSIZE, 0, 0)", "File too large"),
        ("LIMIT(FSIZE, 6000, 6000)", "File too large"),
        (f"LIMIT(FSIZE, 3000000, 3000000); {STOP_RECORDER}", "File too large"),
        ("leaf(0); LIMIT(AS, 0, 0)", "memory"),
        ("LIMIT(AS, 0, 0)", "memory"),
        ("LIMIT(DATA, 4096, 4096)", "memory"),
    ],
)
def test_a_limit_that_the_program_sets(before, cause):
    result = record_worker(before)
    assert not check_exact_or_told(result, WORK)
    check_gaps_are_told(cause=cause)


def test_the_recorder_makes_rings_longer_than_the_program_may():
    assert check_exact_or_told(record_worker("LIMIT(FSIZE, 100000, 100000)"), WORK)


@on_pythons("3.8", "system", "3.13", "3.14t")
def test_python_calls_new_functions_with_no_memory_left(python):
    """Not under sys.monitoring, for which the interpreter allocates at a function's first call."""
    library = build(
        "lib.c",
        """
        #include <stdlib.h>
        #include <sys/resource.h>
        void *PyMem_Malloc(size_t), *PyObject_Malloc(size_t);
        void *PyObject_CallObject(void *, void *);
        void *call_without_memory(void *function) {
            struct rlimit usual;
            getrlimit(RLIMIT_AS, &usual);
            setrlimit(RLIMIT_AS, &(struct rlimit){ 0, usual.rlim_max });
            for (size_t size = 1 << 20; size; size -= size > 1024 ? size / 2 : 8)
                while (malloc(size) || PyMem_Malloc(size) || PyObject_Malloc(size)) {}
            void *result = PyObject_CallObject(function, 0);
            setrlimit(RLIMIT_AS, &usual);
            return result;
        }
        """,
        "-shared",
    )
    script = f"""
        import ctypes
        call = ctypes.PyDLL("{library}").call_without_memory
        call.argtypes, call.restype = [ctypes.py_object], ctypes.py_object
        def new(): return abs(-7)
        print(call(new), new())
        """
    command = [python, write("script.py", script)]
    assert succeed(*command).stdout == "7 7\n"
    result = succeed(XTRACE, "record", "--hook=frame", *command)
    assert (result.stdout, program_errors(result)) == ("7 7\n", [])
    assert not check_exact_or_told(result, {"new": 2, "abs": 2})


def test_a_file_size_limit_that_only_the_recorder_meets_loses_nothing():
    limit = "prlimit(getppid(), RLIMIT_FSIZE, &(struct rlimit){ 50000, 50000 }, 0)"
    result = record_worker(limit)
    assert "File too large" in result.stderr
    calls = Trace().calls()
    assert {name: calls[name] for name in WORK} == WORK
    assert Trace().gaps() == []


def test_a_helper_that_cannot_write_all_of_its_answer_is_not_believed():
    """Part of a list of matches looks like a shorter list."""
    source = "".join(f"void f{n}(void) {{}}" for n in range(600))
    source += """
        #include <sys/resource.h>
        __attribute__((no_instrument_function)) int main(void) {
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 9600, 9600 });
            f599();
        }
        """
    result = succeed(XTRACE, "record", "-N", "f*", build("app.c", source, "-pg"))
    assert "-F and -N match none" in result.stderr


def test_a_log_that_cannot_grow_does_not_use_up_function_ids(python):
    script = """
        import resource
        exec("def %s(): pass" % ("x" * 20000))
        unnamed = globals()["x" * 20000]
        soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10000, hard))
        for _ in range(1000): unnamed()
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
        def later(): pass
        for _ in range(1000): later()
        """
    succeed(XTRACE, "record", "--no-libcall", f"--python={python}", write("script.py", script))
    check_gaps_are_told(cause="File too large")
    assert Trace().calls()["later"] > 900
    (control,) = Path("xtrace.data").glob("*/control")
    functions = memoryview(control.read_bytes()[:64]).cast("I")[10]
    assert 2 < functions < 100


@pytest.mark.parametrize("kilobytes", [16, 24, 64, 600, 3000])
def test_a_full_disk(kilobytes):
    command = [XTRACE, "record", "-d", "small/data", worker(STOP_RECORDER)]
    result = run_on_small_disk(f"{kilobytes}k", *command)
    assert (result.returncode, result.stdout, program_errors(result)) == WORKED
    assert not check_exact_or_told(result, WORK)
    assert any("No space left" in gap or "nearly full" in gap for gap in Trace().gaps())
    assert Trace().calls()["leaf"] >= 200 * (kilobytes >= 64)


@pytest.mark.parametrize("first", ["", "leaf(0);"], ids=["at-once", "later"])
def test_a_deleted_data_directory(first):
    result = record_worker(first + 'system("rm -r xtrace.data"); children = 0')
    assert "the trace is lost" in result.stderr
    reading = xtrace("report")
    assert reading.returncode == 2 and "there is no trace" in reading.stderr


@pytest.mark.parametrize("files", ["run-*", "run-*/*.ring", "run-*/*.log", "events"])
def test_deleted_files(files):
    before = f'{STOP_RECORDER}; new000(); system("rm -r xtrace.data/{files}"); children = 0'
    record_worker(before)
    check_gaps_are_told()


# Killing at random moments.

# Each thread keeps a count, in a file, of the calls that it has begun and ended.
COUNTING = r"""
    #include <fcntl.h>
    #include <pthread.h>
    #include <stdio.h>
    #include <sys/mman.h>
    #include <unistd.h>
    volatile long *counts;
    void leaf(volatile long *count) { ++*count; }
    void *spin(void *count) {
        while (!counts[0] && *(long *)count < 3000000) leaf(count);
        return 0;
    }
    void *brief(void *count) { leaf(count); return 0; }
    int main(void) {
        pthread_t spinner, other;
        counts = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, open("counts", O_RDWR), 0);
        printf("%d\n", getpid());
        fflush(stdout);
        pthread_create(&spinner, 0, spin, (void *)&counts[8]);
        while (!counts[0]) {
            pthread_create(&other, 0, brief, (void *)&counts[16]);
            pthread_join(other, 0);
            usleep(1000);
        }
        pthread_join(spinner, 0);
        for (int i = 0; i < 200000; i++) leaf(&counts[24]);
        puts("done");
    }
    """

COUNTING_SCRIPT = """
    import mmap, os, threading, time
    with open("counts", "r+b") as file: counts = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
    def leaf(index): counts[index] += 1
    def spin():
        while not counts[0] and counts[8] < 3000000: leaf(8)
    spinner = threading.Thread(target=spin)
    print(os.getpid(), flush=True)
    spinner.start()
    while not counts[0]:
        other = threading.Thread(target=leaf, args=(16,))
        other.start()
        other.join()
        time.sleep(0.001)
    spinner.join()
    for _ in range(200000): leaf(24)
    print("done")
    """


VICTIMS = ["program", "recorder", "both", "recorder-stopped"]


def kill_at_random_moments(victim, language, python, times):
    """The seed fixes the delays. What is asserted holds whichever moment they hit."""
    if language == "c":
        command = [build("app.c", COUNTING, "-pg")]
    else:
        command = [python, write("script.py", COUNTING_SCRIPT)]
    moments = random.Random(victim + language)
    for _ in range(times):
        Path("counts").write_bytes(bytes(4096))
        with subprocess.Popen([XTRACE, "record", *command], stdout=subprocess.PIPE) as recorder:
            try:
                program = int(recorder.stdout.readline())
                time.sleep(moments.uniform(0, 0.12))
                if victim == "recorder-stopped":
                    recorder.send_signal(signal.SIGSTOP)
                elif victim != "program":
                    recorder.kill()
                time.sleep(moments.uniform(0, 0.02))
                killed = victim in ("program", "both")
                if killed:
                    os.kill(program, signal.SIGKILL)
            finally:
                with open("counts", "r+b") as file:
                    file.write(b"\1")
            assert recorder.stdout.readline() == (b"" if killed else b"done\n")
            recorder.send_signal(signal.SIGCONT)
            assert recorder.stdout.read() == b""
        assert recorder.returncode == (0 if victim == "recorder-stopped" else -signal.SIGKILL)

        counted = sum(memoryview(Path("counts").read_bytes()).cast("q")[1:])
        report = Trace().report()
        calls = sum(row["calls"] for row in report["functions"] if row["name"] == "leaf")
        assert report["gaps"] == []
        # Each of two threads may have been killed inside a call, before it had counted it.
        assert counted <= calls <= counted + 2 * killed


@pytest.mark.parametrize("language", ["c", "python"])
@pytest.mark.parametrize("victim", VICTIMS)
def test_killing_at_random_moments(victim, language, python):
    kill_at_random_moments(victim, language, python, times=3)


def test_a_stopped_recorder_is_waited_for_once(inject):
    """Each new program asks the recorder to open its binaries."""
    program = build("app.c", "int main(void) {}", "-pg")
    script = """
        kill -STOP $PPID
        until read -r _ _ state _ </proc/$PPID/stat && [ $state = T ]; do :; done
        for n in 1 2 3; do "$0" $n all 0 0 "$1"; done
        kill -CONT $PPID
        """
    assert record("sh", "-c", script, inject, program).calls() == {"main": 3}
    assert ["nanosleep" in Path(n).read_text() for n in "123"] == [True, False, False]
