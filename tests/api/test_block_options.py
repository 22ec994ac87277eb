"""The options of xtrace.record(): each block has its own, and gives what the command gives."""

import json
import re
from pathlib import Path

import pytest
from api import WITH_PACKAGE, record_inside, record_outside, run_script
from attaching import needs_ptrace
from harness import (
    BUILD,
    Trace,
    build,
    by_cpu,
    interpreter,
    on_pythons,
    python_home,
    run,
    since,
    succeed,
    write,
    xtrace,
)

LIBRARY = """
    __attribute__((noinline)) static int inner(int x) { __asm__ volatile("nop;nop"); return x * 3; }
    int outer(int x) { return inner(x) + inner(x + 1); }
    """

WORK = """
    import ctypes, math, threading, time, xtrace
    library = ctypes.CDLL("./libwork.so")
    def leaf(x): return math.sqrt(x)
    def skipped(): leaf(1)
    def sleeper(): time.sleep(0.01)
    def work():
        for i in range(50):
            leaf(i), skipped(), library.outer(i)
        with xtrace.region("part"):
            thread = threading.Thread(target=sleeper)
            thread.start(), thread.join()
    """

CHOICES = {
    "filter='work', notrace=['skipped', 'threading.*']": "-F work -N skipped -N threading.*",
    "patch='*@libwork', arguments=['leaf', 'inner'], result='math.*'": (
        "-P *@libwork -A leaf -A inner -R math.*"
    ),
    "waits=True, libcall=False": "--waits --no-libcall",
    "depth=2": "-D 2",
    "libcall='libwork', no_libcall=True, notrace='part'": "--libcall libwork --no-libcall -N part",
    "": "",
}

COMPARED = "work leaf skipped sleeper part math.sqrt time.sleep outer inner".split()


def summary(trace):
    """The counts of the work's functions, and the values that they were given and returned."""
    calls = trace.calls()
    values = [
        (event["name"], event.get("args"), event.get("retval"))
        for event in trace.events()
        if ("args" in event or "retval" in event) and event["name"] in COMPARED
    ]
    has_waits = run(BUILD / "bin/xtrace", "waits", "-d", trace.directory).returncode == 0
    return {name: calls[name] for name in COMPARED}, values, has_waits


@on_pythons(*since("3.6"))
def test_each_block_matches_the_command(python):
    build("libwork.c", LIBRARY, "-shared", "-O1")
    blocks = [*CHOICES, *CHOICES]
    lines = [f"    with xtrace.record('{i}', {given}): work()\n" for i, given in enumerate(blocks)]
    run_script(python, WORK.rstrip(" ") + "".join(lines))
    source = WORK + "work()"
    wanted = {
        given: summary(record_outside(python, source, *words.split()))
        for given, words in CHOICES.items()
    }
    assert len({json.dumps(each) for each in wanted.values()}) == len(CHOICES)
    for i, given in enumerate(blocks):
        assert Trace(str(i)).gaps() == []
        assert summary(Trace(str(i))) == wanted[given], given


def test_functions_keep_their_ids_so_the_log_does_not_grow(python):
    build("libwork.c", LIBRARY, "-shared", "-O1")
    source = """
    import glob
    def log_size(**options):
        with xtrace.record(**options): leaf(1), library.outer(1)
        with open(glob.glob("xtrace.data/run-*/1.log")[0], "rb") as log:
            return len(log.read().rstrip(b"\\0"))
    def mapped(): return len(open("/proc/self/maps").readlines())
    for i in range(40):
        log_size(patch="*@libwork", notrace="leaf")
        print(log_size(libcall="libwork", arguments=["leaf", "outer"]), mapped())
    """
    lines = run_script(python, WORK + source).stdout.splitlines()
    early, late = [[int(word) for word in line.split()] for line in (lines[5], lines[-1])]
    assert late[0] <= early[0] + 64 and late[1] <= early[1] + 40


def test_patches_are_taken_out_and_other_threads_go_on(python):
    """The functions are aligned, since a patch that crosses a cache line would stay."""
    build("libwork.c", LIBRARY, "-shared", "-O1", "-falign-functions=16")
    source = """
    import sys
    before = ctypes.string_at(ctypes.cast(library.outer, ctypes.c_void_p), 16)
    def caller():
        while running: assert library.outer(1) == 9
    running, threads = True, [threading.Thread(target=caller) for _ in range(4)]
    for thread in threads: thread.start()
    for i in range(10):
        with xtrace.record(patch="*@libwork", libcall="libc"): library.outer(1)
        assert ctypes.string_at(ctypes.cast(library.outer, ctypes.c_void_p), 16) == before
    running = False
    """
    assert record_inside(python, WORK + source).calls()["inner"] >= 2


SPINNING = """
    threading.Thread(target=library.spin).start()
    on = ctypes.c_int.in_dll(library, "on")
    while not on.value: pass
    with xtrace.record(patch="*@libwork"): leaf(1), library.outer(1)
    on.value = 0
    """
SPIN = "volatile int on; void spin(void) { for (on = 1; on;); }"


@needs_ptrace
def test_thread_that_never_sleeps_is_stopped_for_the_patches(python):
    build("libwork.c", LIBRARY + SPIN, "-shared", "-O1")
    assert record_inside(python, WORK + SPINNING).calls()["outer"] == 1


def test_thread_that_never_sleeps_leaves_a_gap_if_the_threads_cannot_be_stopped(python):
    build("libwork.c", LIBRARY + SPIN, "-shared", "-O1")
    source = """
    import os
    def flood(pipe, file):
        while True: os.sendfile(pipe, file, 0, 1 << 20)
    ends = os.pipe()[1], os.open("libwork.c", os.O_RDONLY)
    writer = threading.Thread(target=flood, args=ends, daemon=True)
    writer.start()
    while not open(f"/proc/self/task/{writer.native_id}/syscall").read().startswith("NR "): pass
    """.replace("NR", by_cpu(x86_64="40", aarch64="71"))
    run_script(python, WORK + source + SPINNING)
    assert ["other threads kept running" in gap for gap in Trace().gaps()] == [True]
    assert Trace().calls()["leaf"] == 1


@on_pythons("3.8", "system", "3.13")
def test_waits_of_threads_that_already_run(python):
    source = """
        import queue, threading, time, xtrace
        jobs, results = queue.Queue(), queue.Queue()
        def serve():
            while True: results.put(compute(jobs.get()))
        def compute(seconds):
            end = time.monotonic() + seconds
            while time.monotonic() < end: pass
        def ask():
            jobs.put(0.05), jobs.put(0.05)
            compute(0.1)
            results.get(), results.get()
        threading.Thread(target=serve, daemon=True).start()
        with xtrace.record("plain"): ask()
        with xtrace.record(waits=True): ask(), time.sleep(0.01)
        """
    text = record_inside(python, source).read("waits", "--format=json")
    main, server = json.loads(text)["threads"]
    assert main["sleep_ns"] and main["gil_ns"] and server["gil_ns"] and not server["sleep_ns"]


@on_pythons("3.8", "system", "3.12", "3.14")
def test_hook_may_change_while_a_call_is_open(python):
    source = """
        import sys, xtrace
        hooks = ["frame", "profile", "default"] + ["monitor"] * (sys.version_info >= (3, 12))
        def leaf(): pass
        def nest(hooks, block):
            leaf()
            if block: block.__exit__(None, None, None)
            if hooks:
                nest(hooks[1:], xtrace.record(hooks[0], hook=hooks[0]).__enter__())
            else:
                xtrace.record().__enter__()
            leaf()
        nest(hooks, None)
        print(*hooks)
        """
    hooks = run_script(python, source).stdout.split()
    for hook in hooks:
        assert Trace(hook).calls()["leaf"] == 1
        assert hook in ("default", Trace(hook).info()["processes"][0]["hook"])
    leaves = [event for event in Trace().events() if event.get("name") == "leaf"]
    depths = [event["depth"] for event in leaves[::2]]
    assert depths == list(range(len(hooks) + 2, 1, -1))


def test_numpy_arguments_in_a_later_block():
    source = """
        import numpy, xtrace
        def work(): numpy.add(numpy.zeros((2, 3)), 1)
        with xtrace.record("plain"): work()
        with xtrace.record(waits=True, arguments="numpy.*"): work()
        """
    replay = record_inside(interpreter("wheels"), source).read("replay")
    assert "numpy.add(" in replay and "(2, 3)" in replay


def test_backtrace_and_interpreter():
    source = """
        import xtrace
        def key(x): return x
        with xtrace.record("plain"): sorted([1], key=key)
        with xtrace.record("callers", backtrace="key"): sorted([1], key=key)
        with xtrace.record(interpreter=True): sorted([1, 2], key=key)
        """
    calls = record_inside(interpreter("3.11"), source).calls()
    assert (calls["PySequence_List"], calls["key"]) == (1, 2)
    assert any(event.get("backtrace") for event in Trace("callers").events())


def test_option_that_has_no_effect_warns_in_every_block(python):
    source = """
        import warnings, xtrace
        for _ in range(2):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                with xtrace.record(arguments="absent", patch="absent@libc"): abs(1)
            print(*[(each.filename == __file__, str(each.message)) for each in caught], sep="\\n")
        """
    lines = run_script(python, source).stdout.splitlines()
    assert [line.split("'absent")[0] for line in lines] == [
        '(True, "xtrace: -P ',
        '(True, "xtrace: -A ',
    ] * 2
    assert not list(Path("xtrace.data").glob("run-*/warnings"))


@pytest.mark.parametrize(
    "keywords, cause",
    [
        ("wiats=True", "--wiats"),
        ("depth='deep'", "deep"),
        ("arguments=True, waits=True", "--arguments is unknown, or needs a value"),
        ("filter=f", "filter= takes text or a number, not a function"),
        ("startup=True", "--startup"),
        ("hook='monitor'", "does not have that hook"),
    ],
)
def test_bad_keyword_names_the_cause(python, keywords, cause):
    source = f"""
        import xtrace
        def f(): pass
        try: xtrace.record("refused", {keywords}).__enter__()
        except xtrace.Error as error: print(error)
        with xtrace.record(): f()
        """
    trace = record_inside(python, source)
    assert cause in trace.result.stdout and trace.calls()["f"] == 1


def test_keywords_as_people_write_them(python):
    source = """
        import warnings, xtrace
        def f(): pass
        def g(): len(repr(f))
        with xtrace.record(libcall=True, waits=True, notrace=(name for name in "f")): f(), g()
        with warnings.catch_warnings(record=True) as caught: xtrace.record("--waits")
        print(caught[0].message)
        """
    trace = record_inside(python, source)
    assert (trace.calls()["f"], trace.calls()["repr"], summary(trace)[2]) == (0, 1, True)
    assert "takes '--waits' for the directory" in trace.result.stdout


def test_every_flag_of_the_command_is_a_keyword(python):
    flags = re.findall(r"--([a-z-]+)(?:\[=\w+\])?  +[a-z]", xtrace("record", "--help").stdout)
    script = "from xtrace._recorder import _FLAGS; print(*_FLAGS)"
    known = succeed(python, "-c", script, env=WITH_PACKAGE).stdout.split()
    not_for_blocks = {"help", "python", "in-process", "children", "ignore-seccomp"}
    assert set(known) == set(flags) - not_for_blocks


def test_libc_calls_are_recorded_with_waits_and_after(python):
    source = """
        #include <pthread.h>
        #include <stdio.h>
        #include <unistd.h>
        void io(void) {
            static pthread_mutex_t mutex;
            pthread_mutex_lock(&mutex), usleep(20000), pthread_mutex_unlock(&mutex);
            putchar(10), fflush(stdout);
        }
        """
    build("libio.c", source, "-shared")
    script = """
        import ctypes, xtrace
        io = ctypes.CDLL("./libio.so").io
        for name, waits in ("before", False), ("with", True), ("after", False):
            with xtrace.record(name, libcall=["libc", "libio"], waits=waits): io()
        """
    run_script(python, script)
    for name in "before", "with", "after":
        tree = Trace(name).tree("-F", "io")
        assert tree == "io(pthread_mutex_lock usleep pthread_mutex_unlock putchar fflush)"
    assert "slept" in xtrace("replay", "-d", "with", "-F", "io").stdout


def test_libraries_may_be_unloaded_as_blocks_begin_and_end(python):
    build("libwork.c", LIBRARY, "-shared", "-O1")
    source = """
        #include <dlfcn.h>
        #include <unistd.h>
        volatile int is_done;
        void churn(void) {
            while (!is_done) {
                void *library = dlopen("./libwork.so", RTLD_NOW);
                usleep(1000), dlclose(library), usleep(300);
            }
        }
        """
    build("libchurn.c", source, "-shared")
    script = """
        import ctypes, threading, warnings, xtrace
        warnings.simplefilter("ignore")
        library = ctypes.CDLL("./libwork.so")
        with xtrace.record(patch="*@libwork"):
            library.outer(1)
            ctypes.CDLL("libc.so.6").dlclose(ctypes.c_void_p(library._handle))
        churn = ctypes.CDLL("./libchurn.so")
        thread = threading.Thread(target=churn.churn)
        thread.start()
        for i in range(20):
            with xtrace.record("busy", patch="*@libwork", notrace=str(i // 2)): pass
        ctypes.c_int.in_dll(churn, "is_done").value = 1
        """
    run_script(python, script)
    assert Trace().tree("-F", "outer") == "outer(inner inner)"


@on_pythons(*since("3.6"))
def test_profile_hook_leaves_the_programs_profiler_alone(python):
    source = """
        import sys, xtrace
        def profiler(*event): pass
        def f(): pass
        sys.setprofile(profiler)
        with xtrace.record(hook="profile"): f()
        f()
        assert sys.getprofile() is profiler
        """
    run_script(python, source)
    assert "the program's own profiler" in " ".join(Trace().gaps())


def with_runtime():
    folder = BUILD / "lib/xtrace"
    include = Path(__file__).parents[2] / "include"
    return f"-I{include}", f"-L{folder}", f"-Wl,-rpath,{folder}", "-lmcount"


@pytest.mark.parametrize("flags, first", [((), '"-P", "step_*"'), (("-pg",), '"-N", "other"')])
def test_blocks_in_c(flags, first):
    source = """
        #include <stdio.h>
        #include <xtrace.h>
        void step_inner(int x) { printf("%%d", x); }
        void step_outer(void) { step_inner(1), step_inner(2); }
        void other(void) { step_inner(3); }
        static void block(const char *directory, const char *const *options) {
            const char *problem = xtrace_record_begin(directory, options), *warnings;
            xtrace_region_begin("block"), step_outer(), xtrace_region_end("block");
            warnings = xtrace_record_end();
            printf(" %%s; %%s\\n", problem ? problem : "-", warnings ? warnings : "-");
        }
        int main(void) {
            block("first", (const char *[]){ %s, NULL });
            block("second", (const char *[]){ %s, "-N", "step_inner", "-A", "absent", NULL });
            block("third", (const char *[]){ "--nonsense", NULL });
        }
        """
    program = build("app.c", source % (first, first), *flags, *with_runtime())
    lines = succeed(program).stdout.splitlines()
    assert lines[0] == "12 -; -"
    assert lines[1].startswith("12 -; xtrace: -A 'absent'") and "--nonsense" in lines[2]
    assert Trace("first").tree() == "block(step_outer(step_inner step_inner))"
    assert Trace("second").tree() == "block(step_outer)"
    assert Trace("first").gaps() == Trace("second").gaps() == []


def test_block_in_c_with_signals_many_threads_and_a_linked_runtime():
    source = """
        #include <pthread.h>
        #include <signal.h>
        #include <unistd.h>
        #include <xtrace.h>
        void ignore(int number) {}
        void *idle(void *unused) { for (sigset_t all;;) sigfillset(&all), sigsuspend(&all); }
        void step(void) { getpid(); }
        int main(void) {
            pthread_t thread;
            for (int i = 0; i < 30; i++) pthread_create(&thread, NULL, idle, NULL);
            sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore }, NULL);
            ualarm(1000, 1000);
            if (xtrace_record_begin("xtrace.data", (const char *[]){ "-P", "step", 0 })) return 1;
            step(), xtrace_record_end();
        }
        """
    Path("libmcount.so").symlink_to(BUILD / "lib/xtrace/libmcount.so")
    succeed(build("app.c", source, *with_runtime()), env={"LD_LIBRARY_PATH": str(Path.cwd())})
    assert (Trace().tree(), Trace().gaps()) == ("step", [])


def test_block_in_c_records_the_python_that_is_running(python):
    source = """
        #include <xtrace.h>
        void around(void (*work)(void)) {
            xtrace_record_begin("xtrace.data", 0), work(), xtrace_record_end();
        }
        """
    build("around.c", source, "-shared", *with_runtime())
    script = """
        import ctypes
        def leaf(): pass
        def work(): leaf(), leaf()
        ctypes.CDLL("./around.so").around(ctypes.CFUNCTYPE(None)(work)), leaf()
        """
    succeed(python, write("script.py", script), env=WITH_PACKAGE)
    assert Trace().tree("-F", "work") == "work(leaf leaf)" and Trace().gaps() == []


# Each letter is a step: begin a block, or one with the profile hook, and end it; initialise Python,
# run it, and finalise it. conda-forge's 3.15 has no libpython.
@on_pythons(*(name for name in since("3.6") if name != "3.15"))
def test_interpreter_may_start_in_a_later_block(python):
    source = r"""
        #include <Python.h>
        #include <xtrace.h>
        int main(int argc, char **argv) {
            for (const char *step = argv[1]; *step; step++) {
                const char *options[] = { *step == 'p' ? "--hook=profile" : NULL, NULL };
                if (strchr("bp", *step) && xtrace_record_begin("xtrace.data", options)) return 1;
                if (*step == 'e') xtrace_record_end();
                if (*step == 'I') Py_Initialize();
                if (*step == 'r') PyRun_SimpleString("def leaf(): repr(2)\nleaf(), leaf()");
                if (*step == 'F') Py_Finalize();
            }
        }
        """
    library = f"-I{python.include}", python.library, f"-Wl,-rpath,{python.library.parent}"
    program = build("host.c", source, *library, *with_runtime())
    for steps in "IbreFbIreF", "IbreFIFbIreF", "beIFbIreF", "IbreFpIreF", "IpreFbIreF":
        succeed(program, steps, env=python_home(python))
        assert (Trace().tree("-F", "leaf"), Trace().gaps()) == ("leaf(repr) leaf(repr)", []), steps
        assert ("profile" in xtrace("info").stdout) == ("p" in steps[-5:]), steps
