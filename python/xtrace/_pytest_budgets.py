"""Budgets, from a marker's or the fixture's arguments to an option of `xtrace check`."""

import re
from typing import Dict, List, Optional, Tuple

import pytest

BUDGET_MARKER = "xtrace_budget"

_UNMATCHED = re.compile(r"no function matches '(.+?)'(?:,| in the trace)[^;]*(.*)")


def _quote(pattern: object) -> str:
    if not isinstance(pattern, str) or not pattern:
        raise TypeError(f"a budget's pattern is a name such as 'db.query', not {pattern!r}")
    return '"' + pattern.replace("\\", "\\\\").replace('"', '\\"') + '"'


def budget_option(pattern: str, calls: int, under: Optional[str] = None) -> str:
    if not isinstance(calls, int) or isinstance(calls, bool) or calls < 0:
        raise TypeError(f"a budget's calls are a whole number from 0 up, not {calls!r}")
    scope = "" if under is None else f" under {_quote(under)}"
    return f"--budget={_quote(pattern)} {calls}{scope}"


def budgets_of(item: "pytest.Item") -> List[str]:
    marks = item.iter_markers(BUDGET_MARKER)
    try:
        return [budget_option(*mark.args, **mark.kwargs) for mark in marks]
    except TypeError as error:
        why = str(error).replace("budget_option", BUDGET_MARKER)
    pytest.fail(f"bad {BUDGET_MARKER} marker: {why}", pytrace=False)


def find_unmatched(notes: List[str], budgets: List[str]) -> Dict[str, Tuple[str, str]]:
    """By note: a pattern that matched nothing and is none of these options', and the hint."""
    matches = filter(None, map(_UNMATCHED.match, notes))
    return {
        match.string: (match[1], match[2])
        for match in matches
        if not any(_quote(match[1]) in option for option in budgets)
    }
