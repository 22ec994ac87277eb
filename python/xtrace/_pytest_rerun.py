"""Running a test once more before its teardown. pytest has no public way to do that."""

from typing import Any, List

import pytest
from _pytest.runner import call_and_report


class _QuietHooks:
    """pytest's hooks, less those that would report a subtest again or start the debugger."""

    def __init__(self, hooks: Any, reports: List["pytest.TestReport"]) -> None:
        self._hooks = hooks
        self._reports = reports

    def __getattr__(self, name: str) -> Any:
        return getattr(self._hooks, name)

    def pytest_runtest_logreport(self, report: "pytest.TestReport") -> None:
        self._reports.append(report)

    def pytest_exception_interact(self, **arguments: object) -> None:
        pass


class SecondRun:
    """Make this before the first, which clears a doctest's globals."""

    def __init__(self, item: "pytest.Item") -> None:
        self._item = item
        self._doctest = getattr(item, "dtest", None)
        self._globals = dict(self._doctest.globs) if self._doctest else {}

    def _forget_first_run(self) -> None:
        item = self._item
        # As pytest's own runtestprotocol() does for an item that has run before.
        if hasattr(item, "_initrequest"):
            item._initrequest()
        # A method is bound to an instance of its class, which lives on in these.
        if getattr(item, "cls", None) and isinstance(item, pytest.Function):
            vars(item).pop("_instance", None)
            item._obj = None
        if self._doctest:
            self._doctest.globs.clear()
            self._doctest.globs.update(self._globals)

    def _run(self) -> bool:
        item = self._item
        if not call_and_report(item, "teardown", log=False, nextitem=item.parent).passed:
            return False
        self._forget_first_run()
        if not call_and_report(item, "setup", log=False).passed:
            return False
        return call_and_report(item, "call", log=False).passed

    def passes(self) -> bool:
        """The test gets new fixtures of its own, and the same shared ones. Nothing is reported."""
        item = self._item
        sections, properties = len(item._report_sections), len(item.user_properties)
        subtests: List["pytest.TestReport"] = []
        hooks_for = item.session.gethookproxy
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(
                vars(item.session), "gethookproxy", lambda at: _QuietHooks(hooks_for(at), subtests)
            )
            try:
                return self._run() and not any(report.failed for report in subtests)
            finally:
                del item._report_sections[sections:]
                del item.user_properties[properties:]
                vars(item).pop("_excinfo", None)  # unittest's further failures
