"""What a program does again and again adds nothing to its log, or to its memory."""

from pathlib import Path

import pytest
from api import record_inside
from harness import build, on_pythons, record, record_default, record_python, write

# A record for each round would take six times the limit.
ROUNDS = 20000
LOG_LIMIT = 256 << 10


def log_size():
    return sum(path.stat().st_size for path in Path("xtrace.data").glob("run-*/*.log"))


@on_pythons("2.7", "3.8", "system", "3.14", "3.14t")
def test_eval_in_a_loop(python):
    trace = record_python(python, f"for _ in range({ROUNDS}): eval('(lambda: 1)()')")
    assert [trace.rows()[name]["calls"] for name in ("<string:__main__>", "<lambda>")] == [
        ROUNDS
    ] * 2
    assert log_size() <= LOG_LIMIT


def test_eval_of_ever_new_text(python):
    trace = record_python(python, f"for i in range({ROUNDS}): eval('1 + %d' % i)")
    assert trace.calls()["<string:__main__>"] == ROUNDS
    assert log_size() <= LOG_LIMIT


def test_file_that_is_run_again_and_again(python):
    source = f"""
        text = open("plugin.py").read()
        for _ in range({ROUNDS}): exec(compile(text, "plugin.py", "exec"))
        """
    write("plugin.py", "def hook(): pass\nhook()")
    assert record_python(python, source).calls()["hook"] == ROUNDS
    assert log_size() <= LOG_LIMIT


def test_function_that_is_edited_keeps_its_own_arguments(python):
    source = """
        import os
        for parameters, arguments in ("a, b, c", "1, 2, 3"), ("a", "4"):
            text = "def hook(%s): pass\\nhook(%s)" % (parameters, arguments)
            exec(compile(text, os.path.abspath("plugin.py"), "exec"))
        """
    events = record_python(python, source, "-A", "hook").events("-F", "hook")
    values = [list(event["args"].values()) for event in events if "args" in event]
    assert values == [["1", "2", "3"], ["4"]]


def test_later_recording_repeats_each_name_once(python):
    source = f"""
        import xtrace
        for rounds in {ROUNDS}, 3:
            with xtrace.record("xtrace.data"):
                for _ in range(rounds): eval("1 + 1")
        """
    assert record_inside(python, source).calls()["<string:__main__>"] == 3
    assert log_size() <= LOG_LIMIT


LOADING = """
    #include <dlfcn.h>
    #include <stdlib.h>
    #include <sys/mman.h>
    int main(int argc, char **argv) {
        for (int i = 0; i < atoi(argv[1]); i++) {
            void *library = dlopen(argv[2 + i % (argc - 2)], RTLD_NOW);
            ((int (*)(int))dlsym(library, "enter"))(i);
            dlclose(library);
            if (i % 5 == 4) mmap(0, 20000, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); /* it moves */
        }
    }
    """


@pytest.mark.parametrize(
    "flags, options", [(["-pg"], []), (["-finstrument-functions"], []), ([], ["-P", "*@lib?.so"])]
)
def test_libraries_that_are_loaded_again_and_again(flags, options):
    source = "int NAME(int x) { return x + 1; } int enter(int x) { return NAME(x) + 1; }"
    libraries = [build(f"lib{n}.c", source, "-shared", f"-DNAME=in_{n}", *flags) for n in "ab"]
    program = build("host.c", LOADING)
    used = []
    for rounds in 4, 60:
        trace = record(*options, "-F", "in_?", "-A", "in_a", program, rounds, *libraries)
        assert trace.calls() == {"in_a": rounds / 2, "in_b": rounds / 2}
        assert "-finstrument-functions" in flags or f"in_a(x={rounds - 2})" in trace.read("replay")
        used.append(log_size())
    assert used[0] == used[1]


def test_library_that_ctypes_loads_again_and_again(python):
    build("plugin.c", "int hook(int x) { return x; }", "-shared")
    source = """
        import _ctypes, ctypes
        for _ in range(3000):
            library = ctypes.CDLL("./plugin.so")
            library.hook(1)
            _ctypes.dlclose(library._handle)
        """
    assert record_default(python, source).calls()["hook"] == 3000
    assert log_size() <= LOG_LIMIT
