"""xtrace-helper starts wherever xtrace does, and the trace says why when it cannot."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import BUILD, Trace, build, record, succeed

APP = """
    #include <fcntl.h>
    #include <stdlib.h>
    #include <sys/resource.h>
    #include <unistd.h>
    void noisy(void) {}
    void work(void) { noisy(); }
    __attribute__((no_instrument_function)) int main(void) { BEFORE; work(); }
    """


def app(before=""):
    return build("app.c", APP.replace("BEFORE", before), "-pg")


@pytest.fixture
def helper():
    """The helper of a private copy of xtrace."""
    for folder in "bin", "lib":
        shutil.copytree(BUILD / folder, f"tree/{folder}")
    return Path("tree/lib/xtrace/xtrace-helper")


def move_library(helper):
    """Makes the helper need a library that is in libs/ alone."""
    listed = succeed("ldd", helper).stdout
    name, path = re.search(r"(libdw\S*) => (\S+)", listed).groups()
    moved = name.replace("dw", "xx")
    helper.write_bytes(helper.read_bytes().replace(name.encode(), moved.encode()))
    os.mkdir("libs")
    shutil.copy(path, f"libs/{moved}")


def test_it_has_the_library_path_that_xtrace_had(helper):
    move_library(helper)
    command = ["env", "-u", "LD_LIBRARY_PATH", app('chdir("/")')]
    succeed("tree/bin/xtrace", "record", "-N", "noisy", *command, env={"LD_LIBRARY_PATH": "libs"})
    assert (Trace().tree(), Trace().gaps()) == ("work", [])


def crash(helper):
    shutil.copy(build("crash.c", "int main(void) { __builtin_trap(); }"), helper)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (move_library, "error while loading shared libraries: libxx"),
        (os.unlink, "cannot run xtrace-helper (No such file or directory)"),
        (crash, "xtrace-helper was killed by signal 4"),
    ],
)
def test_a_failure_says_why(helper, python, damage, cause):
    damage(helper)
    for words in ["-N", "noisy", app()], ["-P", "work", app()], [python, "-c", "import _json"]:
        env = {"XDG_CACHE_HOME": os.path.abspath("cache")}
        result = succeed("tree/bin/xtrace", "record", *words, env=env)
        (gap,) = Trace().gaps()
        assert cause in gap and cause in result.stderr


@pytest.mark.parametrize(
    "before",
    [
        "close(0); close(1); close(2)",
        "close(1)",
        'setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 12, 12 }); while (open("/", 0) >= 0)',
    ],
)
def test_it_gets_its_files_whatever_descriptors_the_program_has(before):
    assert record("-N", "noisy", app(before)).tree() == "work"
