"""The options, the markers and the fixture. A run that uses none of them meets nothing else."""

import functools
from typing import Any, Callable, ContextManager, Dict, List

import pytest

from ._pytest_names import region_name
from ._pytest_runs import BUDGET_MARKER, EXEMPT_MARKER, Budget, Runs

_RUNS = "xtrace-runs"
_LISTED_TESTS = 10


def pytest_addoption(parser: "pytest.Parser") -> None:
    add = parser.getgroup("xtrace", "function tracing").addoption
    add("--xtrace", action="store_true", help="record the run, with each test as a region")
    add("--xtrace-update", action="store_true", help="store the calls of each test that passes")
    add("--xtrace-check", action="store_true", help="fail each test whose calls have regressed")
    add(
        "--xtrace-data",
        metavar="DIR",
        default="xtrace.data",
        help="where --xtrace puts the trace (default: xtrace.data)",
    )
    add("--xtrace-baselines", metavar="DIR", help="overrides the xtrace_baselines setting")
    parser.addini("xtrace_baselines", "the folder of baselines", default="xtrace-baselines")
    parser.addini("xtrace_record_options", "options of xtrace record", type="args")
    parser.addini("xtrace_check_options", "options of xtrace check", type="args")
    parser.addini(
        "xtrace_rerun",
        "run a test that regressed once more, in case it only met a cold cache",
        type="bool",
        default=True,
    )


def _runs(config: "pytest.Config") -> Runs:
    if not config.pluginmanager.has_plugin(_RUNS):
        config.pluginmanager.register(Runs(config), _RUNS)
    runs = config.pluginmanager.get_plugin(_RUNS)
    assert isinstance(runs, Runs)
    return runs


def pytest_configure(config: "pytest.Config") -> None:
    config.addinivalue_line(
        "markers",
        f"{BUDGET_MARKER}(pattern, calls, under=None): fail if the test calls the matching functions "
        "more often than this, in all or in any one call of `under`",
    )
    config.addinivalue_line(
        "markers", f"{EXEMPT_MARKER}: leave the test out of --xtrace-update and --xtrace-check"
    )
    if config.option.xtrace or config.option.xtrace_update or config.option.xtrace_check:
        _runs(config)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item: "pytest.Item") -> None:
    if item.config.pluginmanager.has_plugin(_RUNS) or item.get_closest_marker(BUDGET_MARKER):
        _runs(item.config).prepare(item)


@pytest.fixture
def xtrace_budget(request: "pytest.FixtureRequest") -> Callable[..., ContextManager[None]]:
    """`with xtrace_budget(pattern, calls, under=None):` fails if its block makes more calls."""
    return functools.partial(Budget, _runs(request.config), request.node)


def pytest_terminal_summary(terminalreporter: Any) -> None:
    tests_by_note: Dict[str, List[str]] = {}
    for reports in terminalreporter.stats.values():
        for report in reports:
            for note in getattr(report, "xtrace_notes", ()):
                tests_by_note.setdefault(note, []).append(region_name(report.nodeid))
    if tests_by_note:
        terminalreporter.section("xtrace")
    for note, tests in tests_by_note.items():
        shown = tests if terminalreporter.verbosity > 0 else tests[:_LISTED_TESTS]
        for test in shown:
            terminalreporter.line(f"{test}: {note}")
        if len(shown) < len(tests):
            terminalreporter.line(f"    and so for {len(tests) - len(shown)} more, which -v lists")
