"""Asking `xtrace check` about one region of a trace."""

import os
from pathlib import Path
from typing import Any, Dict, List, NamedTuple, Optional, Sequence

from ._error import Error
from ._reader_process import read_document

# Whichever test comes first pays for these: imports, and fixtures that it asks for as it runs.
_SHARED_WORK = ["--notrace=<import>", "--notrace=_pytest.fixtures.FixtureDef.execute"]


class Verdict(NamedTuple):
    failures: List[str]
    notes: List[str]
    may_be_cold: bool = False  # only the baseline was exceeded, as a cold cache can cause
    is_judged: bool = True


def _quote(pattern: object) -> str:
    if not isinstance(pattern, str) or not pattern:
        raise TypeError(f"a budget's pattern is a name such as 'db.query', not {pattern!r}")
    return '"' + pattern.replace("\\", "\\\\").replace('"', '\\"') + '"'


def budget_option(pattern: str, calls: int, under: Optional[str] = None) -> str:
    if not isinstance(calls, int) or isinstance(calls, bool) or calls < 0:
        raise TypeError(f"a budget's calls are a whole number from 0 up, not {calls!r}")
    scope = "" if under is None else f" under {_quote(under)}"
    return f"--budget={_quote(pattern)} {calls}{scope}"


def _explain(failure: Dict[str, Any]) -> str:
    path = f"\n    {' > '.join(failure['path'])}" if failure["path"] else ""
    return f"{failure['message']}{path}"


def check(directory: str, region: str, words: Sequence[str], root: Path) -> Verdict:
    """Paths among the words start from `root`."""
    during = os.fsdecode(b"--during=" + region.encode())
    try:
        result, _ = read_document(
            "check", f"--data={directory}", during, *_SHARED_WORK, *words, folder=str(root)
        )
    except Error as error:
        return Verdict([f"xtrace: {error}"], [], is_judged=False)
    rules = {failure["rule"] for failure in result["failures"]}
    return Verdict(
        [_explain(failure) for failure in result["failures"]],
        result["notes"],
        bool(rules) and rules <= {"calls", "exact"},
    )
