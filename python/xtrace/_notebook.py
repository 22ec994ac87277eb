"""Keeping the frames of IPython and of a notebook's kernel out of the way."""

import builtins
import sys
from typing import List

_SHELL = "IPython traitlets prompt_toolkit xtrace._magic"
_KERNEL = """
    ipykernel jupyter_client comm tornado zmq dateutil.tz.tz.tzutc
    debugpy pydevd _pydevd_bundle _pydev_bundle
"""


def harness_options() -> List[str]:
    if not hasattr(builtins, "__IPYTHON__"):
        return []
    packages = _SHELL.split() + (_KERNEL.split() if "ipykernel" in sys.modules else [])
    return [f"--harness={name}.*" for name in packages]
