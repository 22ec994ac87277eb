"""Where the package keeps the command, the runtime and the C header."""

import os

_NATIVE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_native")

COMMAND = os.path.join(_NATIVE, "bin", "xtrace")
RUNTIME = os.path.join(_NATIVE, "lib", "xtrace", "libmcount.so")
ARROW = os.path.join(_NATIVE, "lib", "xtrace", "libxtrace-arrow.so")
INCLUDE = os.path.join(_NATIVE, "include")


def get_include() -> str:
    """The folder that holds xtrace.h."""
    return INCLUDE
