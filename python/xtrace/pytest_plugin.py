"""The options, the markers and the fixture. A run that uses none of them meets nothing else."""

import functools
from typing import Any, Callable, ContextManager

import pytest

from ._pytest_budgets import BUDGET_MARKER
from ._pytest_judge import EXEMPT_MARKER, Budget, Judge
from ._pytest_summary import Outcome, print_summary

_JUDGE = "xtrace-judge"


def pytest_addoption(parser: "pytest.Parser") -> None:
    add = parser.getgroup("xtrace", "function tracing").addoption
    add("--xtrace", action="store_true", help="record the run, with each test as a region")
    add("--xtrace-update", action="store_true", help="store the calls of each test that passes")
    add("--xtrace-check", action="store_true", help="fail each test whose calls have regressed")
    add("--xtrace-prune", action="store_true", help="remove the baselines of tests that are gone")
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


def _judge(config: "pytest.Config") -> Judge:
    if not config.pluginmanager.has_plugin(_JUDGE):
        config.pluginmanager.register(Judge(config), _JUDGE)
    judge = config.pluginmanager.get_plugin(_JUDGE)
    assert isinstance(judge, Judge)
    return judge


def pytest_configure(config: "pytest.Config") -> None:
    config.addinivalue_line(
        "markers",
        f"{BUDGET_MARKER}(pattern, calls, under=None, allocated=None, retained=None): fail if the "
        "matching functions have more calls or bytes than this, in all or in one call of `under`",
    )
    config.addinivalue_line(
        "markers", f"{EXEMPT_MARKER}: leave the test out of --xtrace-update and --xtrace-check"
    )
    option = config.option
    if option.xtrace or option.xtrace_update or option.xtrace_check or option.xtrace_prune:
        _judge(config)


def _is_wanted(item: "pytest.Item") -> bool:
    return bool(
        item.config.pluginmanager.has_plugin(_JUDGE)
        or item.get_closest_marker(BUDGET_MARKER)
        or "xtrace_budget" in getattr(item, "fixturenames", ())
    )


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: "pytest.Item") -> None:
    if _is_wanted(item):
        _judge(item.config).recording.agent()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item: "pytest.Item") -> None:
    if _is_wanted(item):
        _judge(item.config).prepare(item)


@pytest.fixture
def xtrace_budget(request: "pytest.FixtureRequest") -> Callable[..., ContextManager[None]]:
    """`with xtrace_budget(...):` holds its block to a budget, with the marker's arguments."""
    return functools.partial(Budget, _judge(request.config), request.node)


def pytest_terminal_summary(terminalreporter: Any) -> None:
    judge = terminalreporter.config.pluginmanager.get_plugin(_JUDGE)
    baselines = judge and judge.baselines
    print_summary(terminalreporter, baselines.outcome if baselines else Outcome([], []))
