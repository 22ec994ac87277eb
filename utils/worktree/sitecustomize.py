"""Makes Python import from the worktree what it would import from the user's checkout.

xtrace check --against puts this on PYTHONPATH. It runs after the .pth files have, and so sees what
any kind of editable install has set up. Python 2 must be able to read it.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any  # noqa: F401

_HERE = os.path.dirname(os.path.abspath(__file__))

with open(os.path.join(_HERE, "tops"), "rb") as _file:
    _CHECKOUT, _WORKTREE = map(getattr(os, "fsdecode", str), _file.read().split(b"\0"))


def _is_within(path, folder):
    # type: (str, str) -> bool
    return (path + "/").startswith(folder + "/")


_ENVIRONMENTS = [
    prefix
    for prefix in map(os.path.realpath, [sys.prefix, getattr(sys, "base_prefix", sys.prefix)])
    if not _is_within(_CHECKOUT, prefix)
]


def _moved(path):
    # type: (str) -> str
    real = os.path.realpath(path)
    if not _is_within(real, _CHECKOUT) or any(_is_within(real, top) for top in _ENVIRONMENTS):
        return path
    moved = _WORKTREE + real[len(_CHECKOUT) :]
    return moved if os.path.exists(moved) else path


class _WorktreeFinder:
    """Asks the other finders, and moves what they find."""

    def find_spec(self, name, path=None, target=None):
        # type: (str, Any, Any) -> Any
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if not hasattr(finder, "find_spec"):
                break
            spec = finder.find_spec(name, path, target)
            if spec is None:
                continue
            moved = spec.has_location and spec.origin and _moved(spec.origin)
            if not moved or moved == spec.origin:
                return spec
            return sys.modules["_frozen_importlib_external"].spec_from_file_location(name, moved)
        return None


def _run_the_hidden_one():
    # type: () -> None
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if __name__ not in str(error):
            raise
    finally:
        sys.modules.setdefault(__name__, this)


sys.path[:] = [_moved(entry) for entry in sys.path if entry != _HERE]
if "_frozen_importlib_external" in sys.modules:
    sys.meta_path.insert(0, _WorktreeFinder())
_run_the_hidden_one()
