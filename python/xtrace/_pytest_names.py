"""The names of a test's region and of its baseline. A test's id may hold anything."""

import re
from functools import lru_cache
from hashlib import sha256

SUFFIX = ".baseline"

_LONGEST_REGION = 500
_LONGEST_FILE = 100
_UNSAFE = re.compile(r"^\.|[^A-Za-z0-9_.-]+")


def _digest(text: str) -> str:
    return sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:12]


def region_name(test_id: str) -> str:
    """The id itself, if a command line can hold it. It is the test's name in a baseline too."""
    if test_id.isprintable() and len(test_id) <= _LONGEST_REGION:
        return test_id
    name = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in test_id[:_LONGEST_REGION])
    return f"{name}-{_digest(test_id)}"


def _file_name(text: str) -> str:
    return _UNSAFE.sub("_", text)[:_LONGEST_FILE] or "_"


def _path_name(path: str) -> str:
    return "/".join(map(_file_name, path.split("/")))


def module_of(test_id: str) -> str:
    return test_id.partition("::")[0]


@lru_cache(maxsize=None)
def baseline_path(module: str) -> str:
    """tests/test_cart.py has tests/test_cart.py.baseline."""
    path = _path_name(module)
    return f"{path}{SUFFIX}" if path == module else f"{path}-{_digest(module)}{SUFFIX}"


@lru_cache(maxsize=None)
def former_folder(module: str) -> str:
    return _path_name(module[: -len(".py")] if module.endswith(".py") else module)


def former_path(test_id: str) -> str:
    """The first release had a file for each test, such as test_cart/TestCart.test_add.baseline."""
    module, _, test = test_id.partition("::")
    folder, name = former_folder(module), _file_name(test.replace("::", "."))
    if f"{folder}.py::{name.replace('.', '::')}" != test_id:
        name = f"{name.rstrip('_')}-{_digest(test_id)}"
    return f"{folder}/{name}{SUFFIX}"
