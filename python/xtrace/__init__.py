"""Record and read function traces. See xtrace(3).

PYTEST_DONT_REWRITE
"""

from ._api import mark, record, recording, region, start, stop
from ._error import Error

__all__ = ["Error", "mark", "record", "recording", "region", "start", "stop"]
