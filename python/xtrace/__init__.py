"""Record and read function traces. See doc/recording-api.md and doc/reading-api.md.

PYTEST_DONT_REWRITE: or pytest would warn if this was imported before it loaded the plugin.
"""

from ._api import mark, record, recording, region, start, stop
from ._error import Error
from ._files import get_include
from ._reading import (
    Call,
    Event,
    Gap,
    Group,
    Line,
    Listing,
    Memory,
    ProcessMemory,
    Row,
    Sampling,
    SuspendedTask,
    Trace,
    load,
)
from ._summary import Branch, Finding, Holder, Pool, Share, Summary
from ._table import Table

__all__ = [
    "Branch",
    "Call",
    "Error",
    "Event",
    "Finding",
    "Gap",
    "Group",
    "Holder",
    "Line",
    "Listing",
    "Memory",
    "Pool",
    "ProcessMemory",
    "Row",
    "Sampling",
    "Share",
    "Summary",
    "SuspendedTask",
    "Table",
    "Trace",
    "get_include",
    "load",
    "mark",
    "record",
    "recording",
    "region",
    "start",
    "stop",
]


def load_ipython_extension(shell: object) -> None:
    """`%load_ext xtrace` calls this, to add `%%xtrace`."""
    from ._magic import register

    register(shell)
