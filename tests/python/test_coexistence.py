"""xtrace works beside the other tools that hook into a program, and neither loses anything."""

import json
import shutil
from pathlib import Path

import pytest
from harness import BUILD, STYLES, XTRACE, Trace, build, on_pythons, record, succeed, write, xtrace

PROGRAM = """
def leaf(n):
    if n > 5:
        return "never"
    return n
def work():
    return [leaf(0), leaf(1), leaf(2)]
print(work())
"""


def record_as_untraced(*command, options=(), **rest):
    plain = succeed(*command, **rest)
    trace = record(*options, *command, **rest)
    assert (trace.result.stdout, trace.result.stderr) == (plain.stdout, plain.stderr)
    return trace


@pytest.mark.parametrize(
    "python, core",
    [
        ("wheels", "ctrace"),
        ("wheels", "pytrace"),
        ("wheels-3.14", "ctrace"),
        ("wheels-3.14", "pytrace"),
        ("wheels-3.14", "sysmon"),
    ],
    indirect=["python"],
)
def test_coverage(python, core):
    write("app.py", PROGRAM)
    trace = record(
        python, "-m", "coverage", "run", "--branch", "app.py", env={"COVERAGE_CORE": core}
    )
    assert (trace.result.stdout, trace.result.stderr) == ("[0, 1, 2]\n", "")
    assert (trace.calls()["work"], trace.calls("-F", "work")["leaf"]) == (1, 3)
    report = json.loads(succeed(python, "-m", "coverage", "json", "-qo-").stdout)["files"]["app.py"]
    assert (report["executed_lines"], report["missing_branches"]) == ([1, 2, 4, 5, 6, 7], [[2, 3]])


@on_pythons("3.8", "system", "3.13", "3.14")
def test_pdb(python):
    write("app.py", "breakpoint()" + PROGRAM)
    commands = "break leaf\ncontinue\nwhere\nnext\np n + 40\nreturn\nstep\nclear 1\ncontinue\n"
    trace = record_as_untraced(python, "app.py", stdin=commands)
    assert "(Pdb) 40\n" in trace.result.stdout and "[0, 1, 2]" in trace.result.stdout
    assert (trace.calls()["work"], trace.calls()["leaf"]) == (1, 3)


@on_pythons("3.12", "3.13", "3.14t", "3.15")
def test_opcode_events_in_frames_that_are_already_running(python):
    source = """
        import sys
        def note(frame, event, argument):
            print(frame.f_code.co_name, event, frame.f_lasti)
            return note
        def inner():
            for frame in (sys._getframe(0), sys._getframe(1)):
                frame.f_trace, frame.f_trace_opcodes = note, True
            sys.settrace(note)
        def outer():
            inner()
            sys.settrace(None)
        outer()
        """
    trace = record_as_untraced(python, write("app.py", source))
    assert "inner opcode" in trace.result.stdout and "outer opcode" in trace.result.stdout
    assert trace.calls("-F", "outer")["sys.settrace"] == 2


@on_pythons("3.12", "3.14")
@pytest.mark.parametrize("hook", ["default", "frame"])
def test_perf_trampolines(python, hook):
    source = """
        import os, sys
        def leaf(): pass
        def work(): leaf(), leaf()
        work()
        path = "/tmp/perf-%d.map" % os.getpid()
        print(sys.is_stack_trampoline_active(), "py::leaf" in open(path).read())
        os.remove(path)
        sys.deactivate_stack_trampoline()
        work()
        """
    trace = record_as_untraced(
        python, "-X", "perf", write("app.py", source), options=[f"--hook={hook}"]
    )
    assert trace.result.stdout == "True True\n"
    assert trace.tree("-F", "work") == "work(leaf leaf) work(leaf leaf)"


@on_pythons("wheels", "wheels-3.14")
def test_gevent(python):
    script = write(
        "app.py",
        """
        from gevent import monkey; monkey.patch_all()
        import gevent, socket, subprocess, sys
        def leaf(data): return data.upper()
        def serve(end): end.sendall(leaf(end.recv(9)))
        def ask(word):
            near, far = socket.socketpair()
            gevent.spawn(serve, far)
            near.sendall(word)
            return near.recv(9)
        print([job.get() for job in [gevent.spawn(ask, b"w%d" % n) for n in range(20)]])
        print(gevent.get_hub().threadpool.apply(leaf, ["thread"]), flush=True)
        subprocess.run([sys.executable, "-c", "def leaf(): print('child')\\nleaf()"])
        """,
    )
    plain, traced = succeed(python, script), xtrace("record", python, script)
    assert (traced.returncode, traced.stdout) == (0, plain.stdout)
    calls = Trace().calls()
    assert (calls["ask"], calls["serve"], calls["leaf"]) == (20, 20, 22)
    assert Trace().gaps() == []
    assert (Trace().calls("-F", "ask")["leaf"], Trace().calls("-F", "serve")["leaf"]) == (0, 20)


def extension(python, source):
    """A library for ctypes.PyDLL, which binds to the interpreter as an extension does."""
    return build("tool.c", "#include <Python.h>\n" + source, "-shared", f"-I{python.include}")


SUBINTERPRETER = """
void run(const char *source) {
    PyThreadState *outer = PyThreadState_Get(), *inner = Py_NewInterpreter();
    PyRun_SimpleString(source);
    Py_EndInterpreter(inner);
    PyThreadState_Swap(outer);
}
"""


@on_pythons("2.7")
def test_subinterpreter_of_2_7_lacks_only_its_outermost_calls(python):
    extension(python, SUBINTERPRETER)
    code = r"import ctypes; ctypes.PyDLL('./tool.so').run('def leaf(): pass\nleaf()')"
    assert xtrace("record", python, "-c", code).returncode == 0
    (gap,) = Trace().gaps()
    assert "straight from C" in gap and Trace().calls()["leaf"] == 1


@pytest.mark.parametrize(
    "python, hook",
    [
        *((name, "default") for name in "3.6 3.8 3.10 system 3.12 3.13 3.14t 3.15".split()),
        ("3.14", "frame"),
        ("3.9", "profile"),
        ("3.14", "profile"),
    ],
    indirect=["python"],
)
def test_subinterpreters(python, hook):
    extension(python, SUBINTERPRETER)
    source = """
        import ctypes
        INNER = b'''
        import os, threading
        def leaf(): os.getpid()
        def work(): leaf(), leaf()
        work()
        thread = threading.Thread(target=work)
        thread.start(), thread.join()
        '''
        def after(): pass
        def outer(): ctypes.PyDLL("./tool.so").run(INNER), after()
        outer(), outer()
        """
    trace = record_as_untraced(python, write("app.py", source), options=[f"--hook={hook}"])
    work = "work(leaf(posix.getpid) leaf(posix.getpid))"
    assert trace.trees("-F", "work") == [f"{work} {work}", work, work]
    assert (trace.calls("-F", "outer")["work"], trace.calls()["after"]) == (2, 2)


@on_pythons("3.14", "3.14t")
def test_subinterpreters_that_run_at_once(python):
    write(
        "jobs.py",
        """
        def leaf(n): return abs(n)
        def job(count):
            import json
            return json.dumps(sum(map(leaf, range(count))))
        """,
    )
    source = """
        import concurrent.futures, jobs
        with concurrent.futures.InterpreterPoolExecutor(3) as pool:
            print(list(pool.map(jobs.job, [10000] * 6)))
        """
    calls = record_as_untraced(python, write("app.py", source), env={"PYTHONPATH": "."}).calls()
    assert (calls["jobs.job"], calls["jobs.leaf"], calls["json.dumps"]) == (6, 60000, 6)


EVALUATOR = """
#define Py_BUILD_CORE
#include <frameobject.h>
#if PY_MINOR_VERSION < 9
#if PY_MINOR_VERSION == 8
#include <internal/pycore_pystate.h>
#endif
#define PARAMETERS PyFrameObject *frame, int throwing
#define ARGUMENTS frame, throwing
#define GET() PyThreadState_Get()->interp->eval_frame
#define SET(function) GET() = function
#else
#define PARAMETERS PyThreadState *thread, void *frame, int throwing
#define ARGUMENTS thread, frame, throwing
#define GET() _PyInterpreterState_GetEvalFrameFunc(PyThreadState_Get()->interp)
#define SET(function) _PyInterpreterState_SetEvalFrameFunc(PyThreadState_Get()->interp, function)
#endif
static PyObject *(*next)(PARAMETERS);
static int frames;
static PyObject *evaluate(PARAMETERS) { frames++; return next(ARGUMENTS); }
int begin(int chains) {
    int was_free = GET() == _PyEval_EvalFrameDefault;
    next = chains ? GET() : _PyEval_EvalFrameDefault;
    SET(evaluate);
    return was_free && GET() == evaluate;
}
int end(void) { SET(next); return frames; }
"""


@pytest.mark.parametrize(
    "python, hook",
    [*((name, "default") for name in "3.7 3.8 3.9 system 3.12".split()), ("3.14", "frame")],
    indirect=["python"],
)
def test_another_frame_evaluator(python, hook):
    extension(python, EVALUATOR)
    source = """
        import ctypes
        tool = ctypes.PyDLL("./tool.so")
        begin, end = tool.begin, tool.end
        def leaf(): pass
        def work(chains):
            print(begin(chains))
            leaf(), leaf()
            print(end())
            leaf()
        work(True), work(False)
        """
    options = ["--no-libcall", f"--hook={hook}"]
    trace = record_as_untraced(python, write("app.py", source), options=options)
    assert trace.result.stdout.split() == ["1", "2", "1", "4"]
    assert trace.tree("-F", "work") == "work(leaf leaf leaf) work(leaf leaf leaf)"


@on_pythons("3.9", "system")
def test_an_evaluator_that_goes_around_the_setter_leaves_a_gap(python):
    source = """
        #define Py_BUILD_CORE
        #include <Python.h>
        #include <internal/pycore_interp.h>
        void begin(void) { PyThreadState_Get()->interp->eval_frame = _PyEval_EvalFrameDefault; }
        """
    build("tool.c", source, "-shared", f"-I{python.include}")
    code = "import ctypes; ctypes.PyDLL('./tool.so').begin()\ndef leaf(): pass\nleaf()"
    assert xtrace("record", python, "-c", code).returncode == 0
    (gap,) = Trace().gaps()
    assert "another tool took xtrace's place" in gap and Trace().calls()["leaf"] == 0


@on_pythons("3.12", "3.13", "3.14t", "3.15")
def test_monitoring_cannot_be_seen_or_turned_off(python):
    source = """
        import sys
        monitoring = sys.monitoring
        def leaf(): pass
        def work():
            for name, *rest in [
                ("get_tool",), ("get_events",), ("set_events", 0), ("free_tool_id",),
                ("clear_tool_id",), ("register_callback", monitoring.events.PY_START, None),
                ("set_local_events", leaf.__code__, 0),
            ]:
                for tool in [*range(7), "x"]:
                    try:
                        print(getattr(monitoring, name)(tool, *rest))
                    except (ValueError, TypeError, AttributeError) as error:
                        print(error)
                    leaf()
        work()
        print(monitoring._all_events())
        """
    trace = record_as_untraced(python, write("app.py", source), options=["--no-libcall"])
    assert trace.tree("-F", "work") == f"work({' '.join(['leaf'] * 56)})"


@on_pythons("3.13", "3.15")
def test_monitoring_events_that_an_extension_fires_for_its_own_objects(python):
    extension(
        python,
        """
        void fire(PyObject *thing) {
            static const uint8_t events[] = {
                PY_MONITORING_EVENT_PY_START, PY_MONITORING_EVENT_PY_RETURN,
                PY_MONITORING_EVENT_PY_THROW, PY_MONITORING_EVENT_PY_UNWIND };
            PyMonitoringState states[4] = { 0 };
            uint64_t version = 0;
            PyMonitoring_EnterScope(states, &version, events, 4);
            PyMonitoring_FirePyStartEvent(&states[0], thing, 0);
            PyMonitoring_FirePyReturnEvent(&states[1], thing, 0, Py_None);
            PyErr_SetNone(PyExc_ValueError);
            PyMonitoring_FirePyThrowEvent(&states[2], thing, 0);
            PyMonitoring_FirePyUnwindEvent(&states[3], thing, 0);
            PyErr_Clear();
        }
        """,
    )
    source = """
        import ctypes
        fire, thing = ctypes.PyDLL("./tool.so").fire, ctypes.py_object(b"!" * 500)
        def work(): fire(thing)
        work()
        """
    assert record("--no-libcall", python, write("app.py", source)).tree("-F", "work") == "work"


@on_pythons("3.7", "system", "3.13t", "3.15")
def test_another_user_of_co_extra_frees_only_its_own(python):
    extension(
        python,
        """
        #if PY_MINOR_VERSION < 12
        #define PyUnstable_Eval_RequestCodeExtraIndex _PyEval_RequestCodeExtraIndex
        #define PyUnstable_Code_SetExtra _PyCode_SetExtra
        #endif
        static int own;
        static void release(void *value) { dprintf(1, "%s\\n", value ?: "NULL"); }
        void begin(void) { own = PyUnstable_Eval_RequestCodeExtraIndex(release); }
        void mark(PyObject *code) { PyUnstable_Code_SetExtra(code, own, "marked"); }
        """,
    )
    source = """
        import ctypes
        tool = ctypes.PyDLL("./tool.so")
        tool.begin()
        for marked in (False, True):
            code = compile("def leaf(): pass\\nleaf()", "<made>", "exec")
            exec(code)
            if marked: tool.mark(ctypes.py_object(code))
            exec(code)
        """
    trace = record_as_untraced(python, write("app.py", source))
    assert (trace.result.stdout, trace.calls()["leaf"]) == ("marked\n", 4)


@on_pythons("3.13")
def test_a_program_that_takes_every_monitoring_id_gets_them(python):
    code = "import sys\nfor tool in range(6): sys.monitoring.use_tool_id(tool, 'mine')"
    assert xtrace("record", python, "-c", code).returncode == 0
    assert any("took every sys.monitoring id" in gap for gap in Trace().gaps())


@pytest.mark.parametrize("place", ["before xtrace", "in front", "instead"])
def test_another_preload(python, place):
    library = build(
        "other.c",
        """
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <stdio.h>
        #include <unistd.h>
        void *__libc_malloc(size_t);
        void *malloc(size_t size) { return __libc_malloc(size); }
        pid_t getppid(void) { return 4711; }
        int execve(const char *path, char *const words[], char *const environment[]) {
            dprintf(1, "execve %s\\n", words[2]);
            return ((typeof(execve) *)dlsym(RTLD_NEXT, "execve"))(path, words, environment);
        }
        """,
        "-shared",
    )
    source = """
        import os, sys
        def leaf(): print(os.getppid(), flush=True)
        leaf()
        if not sys.argv[1:]:
            os.execve(sys.executable, [sys.executable, "app.py", "again"], os.environ)
        """
    write("app.py", source)
    value = {
        "before xtrace": "$LD_PRELOAD",
        "in front": f"{library} $LD_PRELOAD",
        "instead": library,
    }
    env = {"LD_PRELOAD": str(library)} if place == "before xtrace" else {}
    trace = record("bash", "-c", f'LD_PRELOAD="{value[place]}" {python} app.py', env=env)
    assert trace.result.stdout.endswith("4711\nexecve again\n4711\n")
    assert trace.calls()["leaf"] == 2


HOST = """
#define _GNU_SOURCE
#include <dlfcn.h>
int main(void) { ((void (*)(void))dlsym(OPEN, "work"))(); }
"""
PLUGIN = "void leaf(void) {} void work(void) { leaf(); }"


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("binding", ["lazy", "now"])
def test_library_that_prefers_its_own_symbols(style, binding):
    build("plugin.c", PLUGIN, "-shared", f"-Wl,-z,{binding}", *STYLES[style])
    host = build("host.c", HOST, '-DOPEN=dlopen("./plugin.so", RTLD_LAZY | RTLD_DEEPBIND)')
    assert record(host).tree() == "work(leaf)"


def test_library_in_another_namespace_leaves_a_gap():
    build("plugin.c", PLUGIN, "-shared", "-finstrument-functions")
    host = build("host.c", HOST, '-DOPEN=dlmopen(LM_ID_NEWLM, "./plugin.so", RTLD_NOW)')
    assert xtrace("record", host).returncode == 0
    (gap,) = Trace().gaps()
    assert "loaded with dlmopen" in gap


@pytest.mark.parametrize("copied", [False, True], ids=["same", "another installation"])
def test_xtrace_inside_xtrace(python, copied):
    for folder in ("bin", "lib") if copied else ():
        shutil.copytree(BUILD / folder, Path("copy") / folder)
    write("app.py", PROGRAM)
    inner = f"{'copy/bin/xtrace' if copied else XTRACE} record -d inner {python} app.py"
    result = xtrace("record", "sh", "-c", f"{inner}; {python} app.py")
    assert (result.returncode, result.stdout) == (0, "[0, 1, 2]\n" * 2)
    for trace in (Trace(), Trace("inner")):
        assert trace.tree("-F", "work") == "work(leaf leaf leaf)"
    assert Trace("inner").gaps() == []
    why = "runs under another xtrace, which has its calls"
    assert Trace().gaps() == [f"{python} is not traced, as it {why}"]
