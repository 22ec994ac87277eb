"""Record and read function traces. See xtrace(3)."""

from ._error import Error

__all__ = ["Error"]
