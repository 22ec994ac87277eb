"""xtrace check --format junit and --format github."""

import os
import re
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
from harness import record, write, xtrace
from test_check import HOSTILE, forge_calls

SHOP = """
    import json
    def query(): pass
    def checkout():
        json.dumps(0)
        query()
    checkout()
    """
RULES = ["--forbid=query", "--forbid=JSONEncoder.encode", "--forbid=qeury"]


def junit(*words, status=1):
    result = xtrace("check", "--format=junit", *words)
    assert result.returncode == status, result.stderr
    (suite,) = ElementTree.fromstring(result.stdout)
    assert int(suite.get("tests")) == len(suite.findall("testcase"))
    assert int(suite.get("failures")) == len(suite.findall("testcase/failure"))
    return suite


def annotations(*words):
    """Each command's name, properties and message, as GitHub's runner splits them."""
    result = xtrace("check", "--format=github", *words)
    *commands, last = result.stdout.rstrip("\n").split("\n")
    assert re.fullmatch(r"(passed|failed): [\w ]+", last) and result.stderr == ""
    found = []
    for command in commands:
        name, properties, message = re.fullmatch(r"::(\w+) ([^:\r]*)::([^\r]*)", command).groups()
        pairs = (pair.split("=", 1) for pair in properties.split(","))
        found.append({key: unquote(value) for key, value in pairs} | {name: unquote(message)})
    return found


@pytest.mark.parametrize("options, lines", [([], [3, 3]), (["--call-sites"], [5, 4])])
def test_a_failure_points_into_the_repository(python, options, lines):
    os.mkdir(".git")
    record(*options, "--project=a, b", f"--python={python}", write("a, b/shop.py", SHOP))
    *errors, notice = annotations(*RULES)
    by_title = {error["title"]: (error["file"], int(error["line"])) for error in errors}
    assert by_title == {
        "xtrace forbid: query by checkout": ("a, b/shop.py", lines[0]),
        "xtrace forbid: json.encoder.JSONEncoder.encode by json.dumps": ("a, b/shop.py", lines[1]),
    }
    assert errors[1]["error"].endswith("forbidden\n    <module:__main__> > checkout > query")
    assert notice["notice"].endswith("did you mean 'query'?")

    suite = junit(*RULES)
    cases = suite.findall("testcase")
    assert {
        f"xtrace {c.get('name')}": (c.get("file"), int(c.get("line"))) for c in cases
    } == by_title
    assert [case.findtext("failure") for case in cases] == [error["error"] for error in errors]
    assert suite.findtext("system-out") == notice["notice"] + "\n"


def test_a_pass_a_failing_command_and_a_file():
    forge_calls({"m f": 2})
    assert [len(case) for case in junit("--budget=f 2", status=0).iter("testcase")] == [0]
    assert annotations("--budget=f 2") == []
    names = [case.get("name") for case in junit("--budget=f 1", "--budget=f 0").iter("testcase")]
    assert names == ["budget: f by m", "budget: f by m (2)"]
    assert xtrace("check", "--forbid=f", "--format=junit", "-o", "a.xml").stdout.startswith(
        "forbid"
    )
    assert ElementTree.parse("a.xml").find(".//failure").get("type") == "forbid"
    failure = junit("--forbid=f", "--", "sh", "-c", "echo '<'; exit 3").find(".//failure")
    assert failure.get("message") == "the command exited with status 3"


def test_text_from_the_program_stays_text(python):
    names = [*HOSTILE, "]]>&amp;", "\uffff", "\n::error::x", "%0A,a=b", "##[error]x"]
    source = f"""
        def call(): pass
        for name in {names!a}:
            type(call)(call.__code__.replace(co_name=name, co_qualname=name), globals())()
        """
    record("--no-libcall", f"--python={python}", write("a.py", source))
    check = ["base", "--exact", "--top=99"]
    Path("base").write_text("xtrace baseline 1\noptions --no-libcall\n-> <module:__main__> 1\n")
    titles = [error["title"] for error in annotations(*check)]
    cases = [f"xtrace {case.get('name')}" for case in junit(*check).iter("testcase")]
    assert len(titles) == len(names)
    assert cases == [title.replace("\uffff", "\\uffff") for title in titles]
    for shown in ["]]>&amp;", "\\n::error::x", "%0A,a=b", '"q"', "\\x1b[31m"]:
        assert f"xtrace exact: {shown} by <module:__main__>" in cases
