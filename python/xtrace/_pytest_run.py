"""One run of a test or of a block: where it is recorded, and its verdict."""

import contextlib
from shlex import quote
from typing import Any, Dict, List, NamedTuple

import pytest

from . import Error, _runtime, recording
from ._pytest_agent import Agent


class Verdict(NamedTuple):
    failures: List[str]
    notes: List[str]
    may_be_cold: bool = False  # only the baseline was exceeded, as a cold cache can cause
    is_judged: bool = True


def join(run_folder: str) -> None:
    """Records this process for a recorder that another has started."""
    _runtime.load()
    problem = _runtime.begin(run_folder)
    if problem:
        raise Error(problem)


def _describe(failure: Dict[str, Any]) -> str:
    path = f"\n    {' > '.join(failure['path'])}" if failure["path"] else ""
    return f"{failure['message']}{path}"


class Run:
    """It uses the recording that is on, or else one of its own, which `cleanup` deletes.

    In its own, what another test lost or left running cannot touch its verdict.
    """

    def __init__(self, agent: Agent, options: List[str], name: str) -> None:
        self.name = name
        self.is_on = False
        self.cleanup = contextlib.ExitStack()
        self._agent = agent
        self._options = options
        self._directory = ""
        self._is_temporary = False

    def __enter__(self) -> None:
        self._directory = recording() or ""
        self._is_temporary = not self._directory
        if self._is_temporary:
            try:
                self._directory, run_folder = self._agent.ask("start_recorder", self._options)
                self.cleanup.callback(self._delete)
                join(run_folder)
            except Error as error:
                raise pytest.fail.Exception(f"xtrace cannot record: {error}", False) from None
        self.is_on = True

    def __exit__(self, *exception: object) -> None:
        self.is_on = False
        if self._is_temporary:
            _runtime.end()

    def _delete(self) -> None:
        with contextlib.suppress(Error):
            self._agent.ask("delete", self._directory)

    def check(self, words: List[str]) -> Verdict:
        try:
            if self._is_temporary:
                self._agent.ask("wait_for_recorder", self._directory)
            result = self._agent.ask("check", self._directory, self.name, words)
        except Error as error:
            return Verdict([f"xtrace: {error}"], [], is_judged=False)
        rules = {failure["rule"] for failure in result["failures"]}
        return Verdict(
            [_describe(failure) for failure in result["failures"]],
            [note + hint for note, hint in zip(result["notes"], result["hints"])],
            bool(rules) and rules <= {"calls", "exact"},
        )

    def explain(self, verdict: Verdict) -> str:
        if self._is_temporary:
            how = "run this test with --xtrace"
        else:
            how = f"xtrace replay -d {quote(self._directory)} --during {quote(self.name)}"
        return "\n".join([*verdict.failures, "", f"To see the calls: {how}"])
