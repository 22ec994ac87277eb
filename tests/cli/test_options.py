"""Options that would be dropped or misread in silence."""

import os
import sys

import pytest
from api import run_script
from harness import XTRACE, Trace, build, record, succeed, write, xtrace


@pytest.fixture
def traces():
    app = build("app.c", "int main(void) {}", "-pg")
    for name in "ab":
        succeed(XTRACE, "record", "-d", name, app)


@pytest.mark.parametrize("command", ["check base -- true", "ctl stop", "view a b"])
def test_command_that_takes_one_data_directory_refuses_two(command, traces):
    name, *words = command.split()
    result = xtrace(name, "-d", "a", "--data=b", *words)
    assert (result.returncode, result.stdout) == (2, "")
    assert "both a and b are given as the data directory" in result.stderr


@pytest.mark.parametrize("words", ["view b", "view a b", "diff b b", "ctl stop b"])
def test_directory_given_as_a_word_does_not_override_the_option(words, traces):
    result = xtrace(*words.split(), "-d", "a")
    assert result.returncode == 2
    assert "both a and b are given as the data directory" in result.stderr


def test_what_drops_nothing_is_silent(traces):
    for words in "report -d a -da --top 3 --top=3 -F main -F '*'", "diff a -d b", "diff a b -d b":
        assert succeed(XTRACE, *words.replace("'", "").split()).stderr == ""


@pytest.mark.parametrize(
    "words, warning",
    [
        ("report -d a -s self --sort=calls", "--sort is given more than once"),
        ("replay -d a -r 1s~ -D1 -r 0s~", "'0s~' replaces '1s~'"),
        ("export -d a -o one.json -o two.json", "'two.json' replaces 'one.json'"),
        ("record -d one -d two ./app", "'two' replaces 'one'"),
    ],
)
def test_later_value_replaces_an_earlier_with_a_warning(words, warning, traces):
    said = succeed(XTRACE, *words.split()).stderr
    assert warning in said and said.count("\n") == 1
    assert not os.path.exists("one") and not os.path.exists("one.json")


def test_recording_a_block_refuses_a_second_directory(python):
    source = """
        import xtrace
        try:
            with xtrace.record("one", "-d", "two"): pass
        except xtrace.Error as error: print(error)
        """
    assert "/one and two are given" in run_script(python, source).stdout


@pytest.mark.parametrize("name", [sys.executable, "python3", "shims/python3.13t"])
@pytest.mark.parametrize("rest", [["app.py"], ["-m", "app"]])
def test_space_after_python_gets_a_hint(name, rest):
    write("shims/python3.13t", '#!/bin/sh\nexec python3 "$@"\n').chmod(0o755)
    result = xtrace("record", "--python", name, *rest)
    assert result.returncode == 125
    assert f"write --python={name}, with no space" in result.stderr
    assert not os.path.exists("xtrace.data")


@pytest.mark.parametrize("mode", [0o644, 0o755])
def test_script_may_be_named_like_an_interpreter(python, mode):
    write("python3", f"#!{python}\ndef f(): pass\nf()").chmod(mode)
    record("--no-libcall", "--python", "python3")
    assert Trace().calls()["f"] == 1


def test_one_directory_spelled_in_two_ways(python):
    assert xtrace("record", python, "-c", "pass").returncode == 0
    result = xtrace("report", "-d", "xtrace.data", "-d", "./xtrace.data/")
    assert (result.returncode, result.stderr) == (0, "")
