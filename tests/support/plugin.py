"""Running pytest with the plugin, on a small project."""

import json
import re
import xml.etree.ElementTree as ElementTree
from pathlib import Path

from api import WITH_PACKAGE
from harness import XTRACE, run, succeed, write

SHOP = """
    import functools, os
    SLOW = bool(os.environ.get("SLOW"))
    def query(): pass
    def checkout():
        for unused in range(20 if SLOW else 1): query()
    @functools.lru_cache(None)
    def rates():
        for unused in range(30): query()
    """


def write_project():
    write("pytest.ini", "[pytest]\nfilterwarnings = error\n")
    write("conftest.py", "")
    write("shop.py", SHOP)


def run_pytest(python, *words, status=0, slow="", wrapper=(), flags=(), **options):
    """The result has `failures`: the text of each test that failed, by its name."""
    env = {
        **WITH_PACKAGE,
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_PLUGINS": "xtrace.pytest_plugin,xdist.plugin",
        "SLOW": slow,
    }
    report = Path("junit.xml").absolute()
    result = run(
        *wrapper, python, *flags, "-m", "pytest", f"--junitxml={report}", *words, env=env, **options
    )
    assert result.returncode == status, result.stdout + result.stderr
    cases = ElementTree.parse(report).iter("testcase") if 0 <= status < 2 else []
    result.failures = {
        case.get("name"): part.text
        for case in cases
        for part in case
        if part.tag in ("failure", "error")
    }
    return result


def baselines(folder="xtrace-baselines"):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def stored_tests():
    """The ids of the tests in the modules' files."""
    names = re.findall(r'^test ("(?:[^"\\]|\\.)*"|\S+)', "".join(baselines().values()), re.M)
    return sorted(name.strip('"') for name in names)


def stored_calls(path, function):
    """In all the tests of a baseline together."""
    empty = write("empty.baseline", Path(path).read_text().partition("\n\n")[0] + "\n")
    rows = json.loads(succeed(XTRACE, "diff", "--format=json", empty, path).stdout)["functions"]
    return next(row["calls"]["after"] for row in rows if row["function"] == function)
