"""The plugin's section of pytest's summary."""

from collections import Counter
from typing import Any, Dict, Iterator, List, NamedTuple

from ._pytest_names import region_name

_LISTED_TESTS = 10


class Outcome(NamedTuple):
    """What a session has to say of its baselines, and of no test that ran."""

    gone: List[str]
    errors: List[str]


def _some(lines: List[str], is_verbose: bool) -> Iterator[str]:
    shown = lines if is_verbose else lines[:_LISTED_TESTS]
    yield from shown
    if len(shown) < len(lines):
        yield f"    and so for {len(lines) - len(shown)} more, which -v lists"


def _note_lines(reports: List[Any], is_verbose: bool) -> Iterator[str]:
    lines_by_note: Dict[str, List[str]] = {}
    for report in reports:
        for note in getattr(report, "xtrace_notes", ()):
            lines_by_note.setdefault(note, []).append(f"{region_name(report.nodeid)}: {note}")
    for lines in lines_by_note.values():
        yield from _some(lines, is_verbose)


def _unmatched_lines(reports: List[Any]) -> Iterator[str]:
    """Each report has the hints for the patterns that matched nothing in its test."""
    tests = [report.xtrace_unmatched for report in reports if hasattr(report, "xtrace_unmatched")]
    for pattern in tests[0] if tests else ():
        if all(pattern in hints for hints in tests):
            hint = next(filter(None, (hints[pattern] for hints in tests)), "")
            yield f"no function matches '{pattern}' in any test that was judged{hint}"


def _cause_lines(reports: List[Any]) -> Iterator[str]:
    """Each report has the message and the call path of its first failure."""
    failed = [report for report in reports if hasattr(report, "xtrace_cause") and report.failed]
    blamed = Counter(report.xtrace_cause[-1] for report in failed)
    by_cause: Dict[str, List[Any]] = {}
    for report in sorted(failed, key=lambda report: report.nodeid):
        # A test may blame a function that the cause of most others has called.
        cause = max(reversed(report.xtrace_cause[1:]), key=blamed.__getitem__)
        by_cause.setdefault(cause, []).append(report)
    for cause, group in sorted(by_cause.items(), key=lambda pair: -len(pair[1])):
        if len(group) > 1:
            first = max(group, key=lambda report: report.xtrace_cause[-1] == cause)
            yield f"{len(group)} tests fail for one cause, {cause}; in {region_name(first.nodeid)}:"
            yield f"    {first.xtrace_cause[0]}"


def _gone_lines(gone: List[str], is_pruned: bool, is_verbose: bool) -> Iterator[str]:
    tests = "1 test that is" if len(gone) == 1 else f"{len(gone)} tests that are"
    if is_pruned:
        yield f"removed the baselines of {tests} gone" if gone else "found no baseline to prune"
    elif gone:
        yield f"the baselines have {tests} gone; add --xtrace-prune to remove them"
    yield from _some([f"    {test}" for test in gone], is_verbose)


def print_summary(reporter: Any, outcome: Outcome) -> None:
    reports = [report for reports in reporter.stats.values() for report in reports]
    is_verbose = reporter.verbosity > 0
    is_pruned = reporter.config.option.xtrace_prune and not outcome.errors
    lines = [
        *_note_lines(reports, is_verbose),
        *_some(list(_unmatched_lines(reports)), is_verbose),
        *_gone_lines(outcome.gone, is_pruned, is_verbose),
        *_cause_lines(reports),
        *dict.fromkeys(outcome.errors),
    ]
    if lines:
        reporter.section("xtrace")
    for line in lines:
        reporter.line(line)
