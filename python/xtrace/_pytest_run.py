"""One run of a test or of a block: where it is recorded, and its verdict."""

import contextlib
from posix import getpid
from shlex import quote
from typing import Any, Dict, List, NamedTuple, Optional

import pytest

from . import Error, _runtime, recording
from ._pytest_agent import Agent

# Whichever test comes first pays for these: imports, and fixtures that it asks for as it runs.
_SHARED_WORK = ["--notrace=<import>", "--notrace=_pytest.fixtures.FixtureDef.execute"]

_SHOWN_CONSEQUENCES = 3

# The words from JUDGE_MODE on, in cmds/pytest_judge.h.
_NO_BASELINE = [""] * 8


class Verdict(NamedTuple):
    failures: List[str]
    notes: List[str]
    may_be_cold: bool = False  # only the baseline was exceeded, as a cold cache can cause
    is_judged: bool = True
    may_be_chance: bool = False  # more random numbers were drawn
    cause: Optional[List[str]] = None  # the first failure's message, and then its call path


def join(run_folder: str) -> None:
    """Records this process for a recorder that another has started."""
    _runtime.load()
    problem = _runtime.begin(run_folder)
    if problem:
        raise Error(problem)


def _describe(failure: Dict[str, Any]) -> str:
    lines = [failure["message"], *filter(None, [" > ".join(failure["path"])])]
    rises = failure["consequences"]
    for rise in rises[:_SHOWN_CONSEQUENCES]:
        name = " by ".join(filter(None, [rise["function"], rise["caller"]]))
        lines += [f"with it: {name}, from {rise['before']} to {rise['after']}"]
    if len(rises) > _SHOWN_CONSEQUENCES:
        lines += [f"and {len(rises) - _SHOWN_CONSEQUENCES} more"]
    return "\n    ".join(lines)


def _draws_more(failure: Dict[str, Any]) -> bool:
    rises = [failure, *failure["consequences"]] if failure["rule"] == "calls" else []
    return any(rise["function"].startswith(("random.", "_random.")) for rise in rises)


class Run:
    """It uses the recording that is on, or else one of its own, which `cleanup` deletes.

    In its own, what another test lost or left running cannot touch its verdict.
    """

    def __init__(self, agent: Agent, options: List[str], name: str) -> None:
        self.name = name
        self.is_on = False
        self.has_failed_subtest = False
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
                run_folder = self._agent.ask("record", str(getpid()), *self._options)
                self._directory = run_folder.rpartition("/")[0]
                self.cleanup.callback(self._agent.tell, "delete", self._directory)
                join(run_folder)
            except Error as error:
                raise pytest.fail.Exception(f"xtrace cannot record: {error}", False) from None
        self.is_on = True

    def __exit__(self, *exception: object) -> None:
        self.is_on = False
        if self._is_temporary:
            _runtime.end()

    def check(self, options: List[str], baseline: Optional[List[str]] = None) -> Verdict:
        where = self._directory, "1" if self._is_temporary else "", self.name
        try:
            result = self._agent.ask(
                "judge", *where, *(baseline or _NO_BASELINE), *_SHARED_WORK, *options
            )
        except Error as error:
            return Verdict([f"xtrace: {error}"], [], is_judged=False)
        failures = result["failures"]
        first = failures[0] if failures else None
        rules = {failure["rule"] for failure in failures}
        return Verdict(
            [_describe(failure) for failure in failures],
            [note + hint for note, hint in zip(result["notes"], result["hints"])],
            may_be_cold=bool(rules) and rules <= {"calls", "exact"},
            may_be_chance=any(map(_draws_more, failures)),
            cause=[first["message"], *first["path"][:-1], first["function"]] if first else None,
        )

    def explain(self, verdict: Verdict) -> str:
        if self._is_temporary:
            how = "run this test with --xtrace"
        else:
            how = f"xtrace replay -d {quote(self._directory)} --during {quote(self.name)}"
        return "\n".join([*verdict.failures, "", f"To see the calls: {how}"])
