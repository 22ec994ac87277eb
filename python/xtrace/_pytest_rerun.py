"""Running a test once more before its teardown. pytest has no public way to do that."""

import pytest
from _pytest.runner import call_and_report


def _forget_last_run(item: "pytest.Item") -> None:
    # As pytest's own runtestprotocol() does for an item that has run before.
    if hasattr(item, "_initrequest"):
        item._initrequest()
    # A method is bound to an instance of its class, which lives on in these.
    if getattr(item, "cls", None) and isinstance(item, pytest.Function):
        vars(item).pop("_instance", None)
        item._obj = None


def passes_again(item: "pytest.Item") -> bool:
    """The test gets new fixtures of its own, and the same shared ones. Nothing is reported."""
    sections, properties = len(item._report_sections), len(item.user_properties)
    try:
        if not call_and_report(item, "teardown", log=False, nextitem=item.parent).passed:
            return False
        _forget_last_run(item)
        if not call_and_report(item, "setup", log=False).passed:
            return False
        return call_and_report(item, "call", log=False).passed
    finally:
        del item._report_sections[sections:]
        del item.user_properties[properties:]
