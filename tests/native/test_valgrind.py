"""A program that is clean under valgrind stays clean, and is traced."""

import shutil

import pytest
from harness import KEEP, STYLES, build, on_pythons, record, write

SOURCE = r"""
    #include <pthread.h>
    #include <setjmp.h>
    #include <stdio.h>
    #include <sys/wait.h>
    #include <unistd.h>
    jmp_buf back;
    KEEP int leaf(const char *text) { char room[100]; return snprintf(room, 100, "%s.", text); }
    KEEP void jump(void) { longjmp(back, 1); }
    KEEP void *work(void *text) { leaf(text); return 0; }
    int main(void) {
        pthread_t thread;
        pthread_create(&thread, 0, work, "thread");
        pthread_join(thread, 0);
        if (!setjmp(back)) jump();
        if (!fork()) _exit(!leaf("child"));
        wait(0);
    }
    """


@pytest.fixture
def valgrind():
    if not shutil.which("valgrind"):
        pytest.skip("valgrind is not installed")
    leaks = "--leak-check=full --show-leak-kinds=definite --errors-for-leak-kinds=definite"
    return ["valgrind", "-q", "--error-exitcode=9", *leaks.split()]


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (STYLES["cyg"], []),
        (STYLES["pg"], ["-A", "leaf", "--backtrace", "leaf", "--waits"]),
        ([], ["-P", "*@app"]),
    ],
    ids=["cyg", "pg", "patched"],
)
def test_native(valgrind, flags, options):
    trace = record(*options, *valgrind, build("app.c", KEEP + SOURCE, "-O1", *flags))
    assert trace.result.stderr == ""
    assert trace.calls() == {"main": 1, "work": 1, "jump": 1, "leaf": 2}


@on_pythons("3.10", "3.14")
def test_python(valgrind, python):
    script = write("script.py", "import math\ndef root(): math.sqrt(2)\nroot(), root()")
    trace = record(*valgrind, python, "-S", script, env={"PYTHONMALLOC": "malloc"})
    assert trace.result.stderr == ""
    assert trace.tree("-F", "root") == "root(math.sqrt) root(math.sqrt)"
