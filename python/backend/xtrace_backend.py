"""The build backend: make compiles, hatchling packs, and auditwheel bundles the libraries.

`make wheel` gives it two settings: `tree`, a build folder to use instead of compiling anew, and
`bundle=required`. Without that, a system whose libraries cannot be bundled gets a wheel that uses
them where they are.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Dict, List, NoReturn, Optional

import bundle
import hatchling.build
from notices import CannotBundle
from target import read_target

Settings = Optional[Dict[str, str]]

build_sdist = hatchling.build.build_sdist


def get_requires_for_build_wheel(config_settings: Settings = None) -> List[str]:
    if sys.version_info < (3, 7):  # whose hatchling cannot take in the compiled files
        sys.exit(
            "building xtrace takes Python 3.7; install the wheel from a newer one's make wheel"
        )
    return bundle.TOOLS if sys.platform == "linux" else []


def build_editable(*arguments: object, **options: object) -> NoReturn:
    sys.exit("xtrace has no editable install; run make, and put build/python on PYTHONPATH")


def run(*command: str) -> None:
    """These commands say themselves what went wrong."""
    if subprocess.call(command) != 0:
        sys.exit(f"xtrace cannot be built: {Path(command[0]).name} failed, as told above")


def configure(folder: Path) -> None:
    """Sets up a build that leaves the checkout's own configuration and objects alone."""
    folder.mkdir()
    for entry in Path.cwd().iterdir():
        if entry.name not in ("build", "config.mk"):
            (folder / entry.name).symlink_to(entry)
    run("sh", str(folder / "configure"), "--build-only")


def pack(stage: Path, folder: Path) -> Path:
    os.environ.update(XTRACE_STAGE=str(stage), XTRACE_CPU=read_target(stage).cpu)  # for hook.py
    name: str = hatchling.build.build_wheel(str(folder))
    return folder / name


def pack_bundled(stage: Path, work: Path) -> Path:
    if not bundle.TOOLS:
        raise CannotBundle("that takes Python 3.8 or later")
    copy = work / "bundled"
    shutil.copytree(stage, copy)
    libraries = bundle.add_to_tree(copy / "tree", copy / "notices", read_target(stage))
    return bundle.repair(pack(copy, work / "unrepaired"), work / "repaired", libraries)


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: Optional[str] = None
) -> str:
    settings = config_settings or {}
    with tempfile.TemporaryDirectory(prefix="xtrace-") as name:
        work = Path(name)
        stage = work / "stage"
        if "tree" in settings:
            where = f"BUILD={settings['tree']}"
        else:
            configure(work / "source")
            where = f"--directory={work / 'source'}"
        run("make", f"-j{len(os.sched_getaffinity(0))}", where, "wheel-stage", f"STAGE={stage}")
        try:
            wheel = pack_bundled(stage, work)
        except CannotBundle as error:
            if settings.get("bundle") == "required":
                sys.exit(f"xtrace cannot bundle its libraries: {error}")
            print(f"xtrace will use this system's libraries: {error}", file=sys.stderr)
            wheel = pack(stage, work / "plain")
        shutil.copy(wheel, wheel_directory)
        return wheel.name
