"""Record and read function traces. See xtrace(3)."""

from ._error import Error
from ._reading import Event, Gap, Group, Row, Trace, load

__all__ = ["Error", "Event", "Gap", "Group", "Row", "Trace", "load"]
