"""Judging the tests of one pytest process."""

from typing import Any, Dict, Generator, List, Optional, Tuple

import pytest

from . import region
from ._pytest_baselines import Baselines
from ._pytest_budgets import (
    BUDGET_MARKER,
    Size,
    budget_options,
    budgets_of,
    find_unmatched,
    needs_memory,
)
from ._pytest_collection import id_of
from ._pytest_recording import Recording
from ._pytest_rerun import SecondRun
from ._pytest_run import Run, Verdict

EXEMPT_MARKER = "xtrace_no_baseline"

# coverage.py's tracer calls these from C, so that every function seems to.
_IGNORED = ["--ignore=_thread.lock.acquire", "--ignore=_thread.lock.release"]

# For the second run of a test in which random numbers decide how much is done.
_BY_CHANCE = ["--tolerance=200%+3"]


class Judge:
    """A pytest plugin, registered once something needs it."""

    def __init__(self, config: "pytest.Config") -> None:
        self._config = config
        option = config.option
        if option.xtrace_baselines:
            folder = config.invocation_params.dir / option.xtrace_baselines
        else:
            folder = config.rootpath / config.getini("xtrace_baselines")
        self.recording = Recording(config, folder)
        config.pluginmanager.register(self.recording, "xtrace-recording")
        self.baselines: Optional[Baselines] = None
        if option.xtrace_update or option.xtrace_check or option.xtrace_prune:
            self.baselines = Baselines(config, self.recording, folder)
            config.pluginmanager.register(self.baselines, "xtrace-baselines")
        self._runs: Dict["pytest.Item", Tuple[Run, SecondRun]] = {}
        self._rerunning = False
        self._latest = Verdict([], [])
        self._notes: List[str] = []
        self._remarks: Dict[str, object] = {}  # for _pytest_summary, as attributes of a report

    def _has_baseline(self, item: "pytest.Item") -> bool:
        is_asked = self.baselines and self.baselines.mode
        return bool(is_asked and not item.get_closest_marker(EXEMPT_MARKER))

    def _is_last_run(self, item: "pytest.Item") -> bool:
        """Whether a failure in the next run may be final. Only such a run pays for call sites."""
        options = self._config.getini("xtrace_check_options")
        return (
            self._rerunning
            or not self._config.getini("xtrace_rerun")
            or bool(item.get_closest_marker(BUDGET_MARKER))
            or "xtrace_budget" in getattr(item, "fixturenames", ())
            or any(word.startswith(("--budget", "--forbid", "--rules")) for word in options)
        )

    def prepare(self, item: "pytest.Item") -> None:
        """Makes the test's next run a region. A hook wrapper cannot, being a generator."""
        budgets = budgets_of(item)
        is_judged = bool(budgets) or self._has_baseline(item)
        if not is_judged and not self._config.option.xtrace:
            return
        run = self.recording.new_run(
            id_of(item), is_judged, self._is_last_run(item), needs_memory(budgets)
        )
        self._runs[item] = run, SecondRun(item)
        runtest = item.runtest
        run.cleanup.callback(setattr, item, "runtest", runtest)

        def runtest_in_region() -> None:
            __tracebackhide__ = True
            item.runtest = runtest  # type: ignore[method-assign]
            with run, region(run.name):
                runtest()

        item.runtest = runtest_in_region  # type: ignore[method-assign]

    def check(self, run: Run, budgets: List[str], baseline: Optional[List[str]] = None) -> Verdict:
        options = [*_IGNORED, *self._config.getini("xtrace_check_options")] if baseline else []
        chance = _BY_CHANCE if baseline and self._rerunning and self._latest.may_be_chance else []
        verdict = run.check([*budgets, *chance, *options], baseline)
        # The rules of the ini file are for all tests, so few of those need match each.
        shared = find_unmatched(verdict.notes, budgets) if baseline else {}
        self._notes += [note for note in verdict.notes if note not in shared]
        if baseline and verdict.is_judged:
            self._remarks["xtrace_unmatched"] = dict(shared.values())
        return verdict

    def fail(self, run: Run, verdict: Verdict, advice: str = "", pytrace: bool = False) -> None:
        __tracebackhide__ = True
        if verdict.cause:
            self._remarks["xtrace_cause"] = verdict.cause
        pytest.fail(run.explain(verdict) + advice, pytrace=pytrace)

    def _passes_when_warm(self, second_run: SecondRun) -> bool:
        if self._rerunning or not self._config.getini("xtrace_rerun"):
            return False
        self._rerunning = True
        try:
            return second_run.passes()
        finally:
            self._rerunning = False

    def _conclude(self, item: "pytest.Item", run: Run, second_run: SecondRun) -> None:
        budgets, baseline = budgets_of(item), None
        if self.baselines and self._has_baseline(item):
            baseline = self.baselines.describe(item)
        if not budgets and not baseline:
            return
        self._latest = verdict = self.check(run, budgets, baseline)
        if verdict.may_be_cold and self._passes_when_warm(second_run):
            assert verdict.cause
            function = verdict.cause[-1]
            self._notes.append(f"it passed only when run again; the first run failed on {function}")
            return
        # What is left in a second run is free of the work that filled caches.
        verdict = self._latest if self._latest.may_be_cold else verdict
        if verdict.may_be_cold:
            self.fail(run, verdict, "\nTo accept them: run this test with --xtrace-update")
        elif baseline and not verdict.is_judged:
            self.fail(run, verdict, f"\nTo leave this test out: @pytest.mark.{EXEMPT_MARKER}")
        elif verdict.failures:
            self.fail(run, verdict)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: "pytest.Item", call: "pytest.CallInfo[None]"
    ) -> Generator[None, Any, None]:
        """A verdict becomes the test's own exception, so that xfail and other plugins see it."""
        run, second_run = self._runs.get(item, (None, None))
        if run and second_run and not run.is_on:  # as it is for the report of a subtest
            del self._runs[item]
            with run.cleanup:
                # pytest keeps the failures and skips of unittest apart until now.
                if not (call.excinfo or getattr(item, "_excinfo", None) or run.has_failed_subtest):
                    call.excinfo = pytest.CallInfo.from_call(
                        lambda: self._conclude(item, run, second_run),
                        "call",
                        reraise=KeyboardInterrupt,
                    ).excinfo
        report = (yield).get_result()
        if run and run.is_on:
            run.has_failed_subtest |= report.failed
        elif not self._rerunning:
            # xdist sends a report's attributes to the controller.
            if self._notes:
                self._remarks["xtrace_notes"] = list(dict.fromkeys(self._notes))
            vars(report).update(self._remarks)
            self._notes, self._remarks = [], {}


class Budget:
    """What the fixture makes: a block with a budget."""

    def __init__(
        self,
        judge: Judge,
        item: "pytest.Item",
        pattern: str,
        calls: Optional[int] = None,
        under: Optional[str] = None,
        *,
        allocated: Optional[Size] = None,
        retained: Optional[Size] = None,
    ) -> None:
        self._judge = judge
        self._name = f"{id_of(item)} (budget)"
        self._options = budget_options(
            pattern, calls, under, allocated=allocated, retained=retained
        )

    def __enter__(self) -> None:
        self._run = self._judge.recording.new_run(
            self._name, is_judged=True, has_sites=True, has_memory=needs_memory(self._options)
        )
        self._run.__enter__()
        self._region = region(self._run.name).__enter__()

    def __exit__(self, kind: Optional[type], *rest: object) -> None:
        __tracebackhide__ = True
        self._region.__exit__()
        run = self._run
        with run.cleanup:
            run.__exit__()
            if kind is None:
                verdict = self._judge.check(run, self._options)
                if verdict.failures:
                    self._judge.fail(run, verdict, pytrace=True)
