"""What a program does again and again adds nothing to its log, or to its memory."""

from pathlib import Path

from api import record_inside
from harness import on_pythons, record_python, write

# A record for each round would take six times the limit.
ROUNDS = 20000
LOG_LIMIT = 256 << 10


def log_size():
    return sum(path.stat().st_size for path in Path("xtrace.data").glob("run-*/*.log"))


@on_pythons("2.7", "3.8", "system", "3.14", "3.14t")
def test_eval_in_a_loop(python):
    trace = record_python(python, f"for _ in range({ROUNDS}): eval('(lambda: 1)()')")
    assert [trace.rows()[name]["calls"] for name in ("<string:__main__>", "<lambda>")] == [ROUNDS] * 2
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
