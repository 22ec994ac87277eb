"""What a staged tree was built for, which in a cross build is not this machine."""

import shlex
from pathlib import Path
from typing import List, NamedTuple


class Target(NamedTuple):
    cpu: str
    compiler: List[str]
    is_cross: bool
    root: Path  # of the system whose libraries it was linked with


def read_target(stage: Path) -> Target:
    """From the file that `make wheel-stage` leaves."""
    cpu, compiler, cross, sysroot = (stage / "target").read_text("utf-8").splitlines()
    return Target(cpu, shlex.split(compiler), bool(cross), Path(sysroot or "/").resolve())
