"""Judging the tests of one pytest process."""

import contextlib
import shlex
from typing import Any, Dict, Generator, List, Optional

import pytest

from . import region
from ._pytest_checks import Verdict, budget_option, check
from ._pytest_names import baseline_path
from ._pytest_recording import Recording, Run
from ._pytest_rerun import passes_again

BUDGET_MARKER = "xtrace_budget"
EXEMPT_MARKER = "xtrace_no_baseline"


def _id_of(item: "pytest.Item") -> str:
    # xdist's --dist loadgroup adds the group to the id.
    if getattr(item.config.option, "loadgroup", False) and item.get_closest_marker("xdist_group"):
        return item.nodeid.rpartition("@")[0] or item.nodeid
    return item.nodeid


def _budgets_of(item: "pytest.Item") -> List[str]:
    try:
        return [
            budget_option(*mark.args, **mark.kwargs) for mark in item.iter_markers(BUDGET_MARKER)
        ]
    except TypeError as error:
        why = str(error).replace("budget_option", BUDGET_MARKER)
    pytest.fail(f"bad {BUDGET_MARKER} marker: {why}", pytrace=False)


def _explain(run: Run, verdict: Verdict) -> str:
    if run.is_temporary:
        how = "run this test with --xtrace"
    else:
        how = f"xtrace replay -d {shlex.quote(run.directory)} --during {shlex.quote(run.name)}"
    return "\n".join([*verdict.failures, "", f"To see the calls: {how}"])


class Runs:
    """A pytest plugin, registered once something needs it."""

    def __init__(self, config: "pytest.Config") -> None:
        self._config = config
        self._updates: bool = config.option.xtrace_update
        self._checks: bool = config.option.xtrace_check
        if config.option.xtrace_baselines:
            self._baselines = config.invocation_params.dir / config.option.xtrace_baselines
        else:
            self._baselines = config.rootpath / config.getini("xtrace_baselines")
        if self._updates and self._checks:
            raise pytest.UsageError("give --xtrace-update or --xtrace-check, not both")
        if self._checks and not self._baselines.is_dir():
            raise pytest.UsageError(
                f"there are no baselines in {self._baselines}; make them with --xtrace-update"
            )
        self.recording = Recording(config)
        config.pluginmanager.register(self.recording, "xtrace-recording")
        self._runs: Dict["pytest.Item", Run] = {}
        self._rerunning = False
        self._notes: List[str] = []

    def _has_baseline(self, item: "pytest.Item") -> bool:
        return (self._checks or self._updates) and not item.get_closest_marker(EXEMPT_MARKER)

    def prepare(self, item: "pytest.Item") -> None:
        """Makes the test's next run a region. A hook wrapper cannot, being a generator."""
        is_judged = bool(_budgets_of(item)) or self._has_baseline(item)
        if not is_judged and not self._config.option.xtrace:
            return
        run = self._runs[item] = self.recording.new_run(_id_of(item), is_judged)
        runtest = item.runtest

        def runtest_in_region() -> None:
            __tracebackhide__ = True
            del item.runtest
            with run, region(run.name):
                runtest()

        item.runtest = runtest_in_region  # type: ignore[method-assign]

    def check(self, run: Run, words: List[str]) -> Verdict:
        verdict = check(run.directory, run.name, words, self._config.rootpath)
        self._notes += verdict.notes
        return verdict

    def _baseline_words(self, item: "pytest.Item") -> List[str]:
        baseline = self._baselines / baseline_path(_id_of(item))
        options: List[str] = self._config.getini("xtrace_check_options")
        if self._updates:
            try:
                baseline.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise pytest.fail.Exception(
                    f"xtrace cannot store a baseline: {error}", False
                ) from None
            return [*options, "--update", str(baseline)]
        if baseline.exists():
            return [*options, str(baseline)]
        self._notes.append("it has no baseline; store one with --xtrace-update")
        return []

    def _passes_when_warm(self, item: "pytest.Item") -> bool:
        if self._rerunning or not self._config.getini("xtrace_rerun"):
            return False
        self._rerunning = True
        try:
            return passes_again(item)
        finally:
            self._rerunning = False

    def _judge(self, item: "pytest.Item", run: Run) -> None:
        baseline_words = self._baseline_words(item) if self._has_baseline(item) else []
        words = _budgets_of(item) + baseline_words
        if not words:
            return
        verdict = self.check(run, words)
        if verdict.may_be_cold and self._passes_when_warm(item):
            self._notes.append(f"it passed only when run again: {verdict.failures[0]}")
        elif verdict.failures:
            advice = ""
            if verdict.may_be_cold:
                advice = "\nTo accept them: run this test with --xtrace-update"
            elif baseline_words and not verdict.is_judged:
                advice = f"\nTo leave this test out: @pytest.mark.{EXEMPT_MARKER}"
            pytest.fail(_explain(run, verdict) + advice, pytrace=False)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: "pytest.Item", call: "pytest.CallInfo[None]"
    ) -> Generator[None, Any, None]:
        """A verdict becomes the test's own exception, so that xfail and other plugins see it."""
        run = self._runs.pop(item, None)
        if run:
            with contextlib.closing(run):
                # pytest keeps the failures and skips of unittest apart until now.
                if not call.excinfo and not getattr(item, "_excinfo", None):
                    call.excinfo = pytest.CallInfo.from_call(
                        lambda: self._judge(item, run), "call", reraise=KeyboardInterrupt
                    ).excinfo
        report = (yield).get_result()
        if self._notes and not self._rerunning:
            # xdist sends a report's attributes to the controller.
            report.xtrace_notes, self._notes = list(dict.fromkeys(self._notes)), []


class Budget:
    """What the fixture makes: a block with a budget."""

    def __init__(
        self, runs: Runs, item: "pytest.Item", pattern: str, calls: int, under: Optional[str] = None
    ) -> None:
        self._runs = runs
        self._name = f"{_id_of(item)} (budget)"
        self._option = budget_option(pattern, calls, under)

    def __enter__(self) -> None:
        self._run = self._runs.recording.new_run(self._name, is_judged=True)
        self._run.__enter__()
        self._region = region(self._run.name).__enter__()

    def __exit__(self, kind: Optional[type], *rest: object) -> None:
        __tracebackhide__ = True
        self._region.__exit__()
        with contextlib.closing(self._run) as run:
            run.__exit__()
            if kind is None:
                verdict = self._runs.check(run, [self._option])
                if verdict.failures:
                    pytest.fail(_explain(run, verdict))
