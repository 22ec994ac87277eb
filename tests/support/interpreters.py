"""The Python interpreters that the tests and the benchmark run on, and where to find them."""

import os
import subprocess
from functools import cached_property
from pathlib import Path
from typing import Optional

# "system" is the distribution's own, which on Debian is static and stripped.
NAMES = "2.7 3.6 3.7 3.8 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t 3.15 system".split()

# Those that tests/install-packages fills with NumPy, scikit-image and more.
ENVIRONMENTS = ["wheels", "wheels-3.14", "conda"]

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "xtrace"


class Interpreter:
    def __init__(self, name: str, path: Path) -> None:
        self.name = name
        self.path = path

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__

    def evaluate(self, expression: str) -> str:
        code = f"import sys, sysconfig; print({expression})"
        return subprocess.check_output([self.path, "-c", code], text=True).strip()

    @cached_property
    def version(self) -> tuple[int, ...]:
        return tuple(map(int, self.evaluate("'%d %d %d' % sys.version_info[:3]").split()))

    @cached_property
    def include(self) -> str:
        return self.evaluate("sysconfig.get_paths()['include']")

    @cached_property
    def library(self) -> Optional[Path]:
        """Its libpython, if it has a shared one."""
        folder = Path(self.evaluate("sysconfig.get_config_var('LIBDIR')"))
        major, minor = self.version[:2]
        pattern = f"libpython{major}.{minor}*.so"
        return next(iter([*folder.glob(pattern), *folder.glob(f"*-gnu/{pattern}")]), None)


def find(name: str) -> Optional[Interpreter]:
    """From pyenv, or else from where the install scripts put it."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    candidates = [
        *sorted(pyenv.glob(f"versions/{name}.*[0-9]/bin/python")),
        Path("/usr/bin/python3") if name == "system" else CACHE / "pythons" / name / "bin/python",
    ]
    return next((Interpreter(name, path) for path in candidates if path.exists()), None)
