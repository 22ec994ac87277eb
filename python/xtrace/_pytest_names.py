"""The names of a test's region and of its baseline. A test's id may hold anything."""

import hashlib
import re
from pathlib import Path

_LONGEST_REGION = 500
_LONGEST_FILE = 100


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:12]


def region_name(test_id: str) -> str:
    """The id itself, if a command line can hold it."""
    name = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in test_id[:_LONGEST_REGION])
    return name if name == test_id else f"{name}-{_digest(test_id)}"


def _file_name(text: str) -> str:
    return re.sub(r"^\.|[^A-Za-z0-9_.-]+", "_", text)[:_LONGEST_FILE] or "_"


def baseline_path(test_id: str) -> Path:
    """tests/test_cart.py::TestCart::test_add is tests/test_cart/TestCart.test_add.baseline."""
    file, _, test = test_id.partition("::")
    # Other tools would take a folder that ends in .py for a module.
    folders = [_file_name(part) for part in re.sub(r"\.py$", "", file).split("/")]
    name = _file_name(test.replace("::", "."))
    if f"{'/'.join(folders)}.py::{name.replace('.', '::')}" != test_id:
        name = f"{name.rstrip('_')}-{_digest(test_id)}"
    return Path(*folders, f"{name}.baseline")
