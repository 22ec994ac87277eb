import collections
import functools
import gc
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent / "support"))
pytest.register_assert_rewrite("harness", "pages")

import harness  # noqa: E402
from harness import BUILD, KEEP, PATCHED, ROOT, STYLES, build, record, succeed  # noqa: E402
from pages import chromium, page  # noqa: E402, F401
from tmux import terminal  # noqa: E402, F401

LIBRARIES = ["-ldw", "-lelf", "-lzstd", "-lz", "-llzma", "-liberty", "-lm", "-pthread"]

# Some tests hold a million rows, which the collector would otherwise go through again and again.
gc.set_threshold(100000)


def pytest_addoption(parser):
    parser.addoption("--pythons", help="leave out all interpreters but these, as in system,3.14")
    parser.addoption(
        "--system-python-only",
        action="store_const",
        dest="pythons",
        const="system",
        help="the same as --pythons=system",
    )


def pytest_collection_modifyitems(config, items):
    def python_of(item):
        return (
            item.callspec.params.get("python", "system") if hasattr(item, "callspec") else "system"
        )

    if names := config.getoption("pythons"):
        items[:] = [item for item in items if python_of(item) in names.split(",")]


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    monkeypatch.setenv("XDG_CACHE_HOME", os.environ.get("XTRACE_TEST_CACHE", str(shared / "cache")))


@pytest.fixture(autouse=True)
def deadline():
    """Turns a hang into a failure."""
    signal.signal(signal.SIGALRM, lambda *unused: pytest.fail("the test hung"))
    signal.alarm(2 * harness.PATIENCE)
    yield
    signal.alarm(0)


@pytest.fixture
def python(request):
    return harness.interpreter(getattr(request, "param", "system"))


@pytest.fixture
def public_folder():
    """A folder that every user can reach, with a copy of xtrace in its bin/ and lib/."""
    with tempfile.TemporaryDirectory() as folder:
        for part in "bin", "lib":
            shutil.copytree(harness.BUILD / part, Path(folder, part))
        harness.succeed("chmod", "-R", "a+rX", folder)
        yield Path(folder)


@pytest.fixture(params=[(c, s) for c in ("gcc", "clang") for s in STYLES | PATCHED], ids="-".join)
def instrument(request):
    """Compiles in one of the ways that can be traced; its `record` traces what it compiled."""
    compiler, style = request.param
    options = []

    def compile_instrumented(name, source, *flags):
        output = build(name, KEEP + source, *(STYLES | PATCHED)[style], *flags, compiler=compiler)
        options.extend(["-P", f"*@{output.name}"] if style in PATCHED else [])
        return output

    compile_instrumented.compiler, compile_instrumented.style = compiler, style
    compile_instrumented.record = lambda *words, **rest: record(*options, *words, **rest)
    return compile_instrumented


@pytest.fixture(scope="session")
def build_reader(tmp_path_factory):
    """Builds a C program of the tests that uses utils/, unless make sanitize has."""

    @functools.cache
    def build_once(name, tests="readers"):
        if folder := os.environ.get("XTRACE_READERS"):
            return ROOT / folder / name
        program = tmp_path_factory.mktemp(name) / name
        sources = [ROOT / f"tests/{tests}/{name}.c", BUILD / "objects/utils.a"]
        succeed("gcc", "-D_GNU_SOURCE", f"-I{ROOT}", *sources, *LIBRARIES, "-o", program)
        return program

    return build_once


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """CI installs everything that the tests can use, so there a skip is a failure."""
    report = (yield).get_result()
    is_strict = os.environ.get("XTRACE_NO_SKIPS")
    if report.skipped and is_strict and not report.longrepr[2].startswith("Skipped: only on "):
        report.outcome = "failed"
        report.longrepr = f"not run: {report.longrepr[2]}"


def pytest_terminal_summary(terminalreporter):
    """Gives each reason for skipping once. With -rs, pytest also lists the tests."""
    reasons = collections.Counter(
        report.longrepr[2].removeprefix("Skipped: ")
        for report in terminalreporter.stats.get("skipped", [])
    )
    for reason, count in sorted(reasons.items()):
        terminalreporter.line(f"{count:4} skipped: {reason}")
