"""Budgets, from a marker's or the fixture's arguments to options of `xtrace check`."""

import re
from typing import Dict, List, Optional, Tuple, Union

import pytest

BUDGET_MARKER = "xtrace_budget"

Size = Union[int, str]  # bytes, or a number with a unit

_SIZE = re.compile(r"\d+(\.\d+)? ?([kmgt]i?)?b", re.IGNORECASE)
_OF_BYTES = re.compile(r'[bB] (allocated|retained)( under "|$)')
_UNMATCHED = re.compile(r"no function matches '(.+?)'(?:,| in the trace)[^;]*(.*)")


def _quote(pattern: object) -> str:
    if not isinstance(pattern, str) or not pattern:
        raise TypeError(f"a budget's pattern is a name such as 'db.query', not {pattern!r}")
    return '"' + pattern.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _is_count(value: object) -> bool:
    return isinstance(value, int) and not isinstance(value, bool) and value >= 0


def _size(size: object) -> str:
    if _is_count(size):
        return f"{size}B"
    if isinstance(size, str) and _SIZE.fullmatch(size):
        return size
    raise TypeError(f"a budget's size is a number of bytes, or such as '10MB', not {size!r}")


def budget_options(
    pattern: str,
    calls: Optional[int] = None,
    under: Optional[str] = None,
    *,
    allocated: Optional[Size] = None,
    retained: Optional[Size] = None,
) -> List[str]:
    sizes = {"allocated": allocated, "retained": retained}
    limits = [f"{_size(size)} {word}" for word, size in sizes.items() if size is not None]
    if calls is None and not limits:
        raise TypeError("a budget needs calls, allocated or retained")
    if calls is not None:
        if not _is_count(calls):
            raise TypeError(f"a budget's calls are a whole number from 0 up, not {calls!r}")
        limits.append(str(calls))
    scope = "" if under is None else f" under {_quote(under)}"
    return [f"--budget={_quote(pattern)} {limit}{scope}" for limit in limits]


def needs_memory(options: List[str]) -> bool:
    """Whether any of the options that budget_options has made is a budget of bytes."""
    return any(map(_OF_BYTES.search, options))


def budgets_of(item: "pytest.Item") -> List[str]:
    marks = item.iter_markers(BUDGET_MARKER)
    try:
        return [option for mark in marks for option in budget_options(*mark.args, **mark.kwargs)]
    except TypeError as error:
        why = str(error).replace("budget_options", BUDGET_MARKER)
    pytest.fail(f"bad {BUDGET_MARKER} marker: {why}", pytrace=False)


def find_unmatched(notes: List[str], budgets: List[str]) -> Dict[str, Tuple[str, str]]:
    """By note: a pattern that matched nothing and is none of these options', and the hint."""
    matches = filter(None, map(_UNMATCHED.match, notes))
    return {
        match.string: (match[1], match[2])
        for match in matches
        if not any(_quote(match[1]) in option for option in budgets)
    }
