"""Records the test suites of the releases in releases.py, and keeps them in a cache.

The cache has sdists/, environments/ and runs/. A run's folder holds the release's source, its trace
and the suite's output. The source stays, because xtrace check reads it. A folder is made again only
if its recipe has changed or it is unfinished; delete runs/ to record with a newer runtime.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Optional

import interpreters
from gate import releases
from gate.releases import Package
from gate.seeds import Seed

CACHE = interpreters.CACHE / "history"
SUITE_TIMEOUT = 600


def cached(folder: Path, recipe: object, fill: Callable[[], None]) -> Path:
    """Has `fill` make the folder's contents, unless it has already done so for this recipe."""
    stamp = folder / "recipe"
    if not stamp.exists() or stamp.read_text() != repr(recipe):
        print(f"making {folder}", file=sys.stderr, flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        fill()
        stamp.write_text(repr(recipe))
    return folder


def pip(python: Path, *words: str) -> None:
    command = [sys.executable, "-m", "pip", "--python", str(python), *words]
    subprocess.run([*command, "-q", "--no-deps"], check=True)


def environment(requirements: str) -> Path:
    """Returns an interpreter that has these packages and no others."""
    pins = sorted(set(requirements.split()))
    recipe = [releases.PYTHON, *pins]
    folder = CACHE / "environments" / hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]

    def fill() -> None:
        python = interpreters.find(releases.PYTHON)
        if not python:
            sys.exit(f"there is no Python {releases.PYTHON}; run tests/install-pythons")
        subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
        pip(folder / "bin/python", "install", "--no-compile", *pins)

    return cached(folder, recipe, fill) / "bin/python"


def download(name: str, release: str) -> Path:
    folder = CACHE / "sdists" / f"{name}-{release}"
    requirement = f"{name}=={release}"

    def fill() -> None:
        options = ["--no-binary=:all:", "--no-build-isolation", f"--dest={folder}"]
        pip(environment(releases.BUILD_TOOLS), "download", *options, requirement)

    (sdist,) = cached(folder, requirement, fill).glob("*.tar.gz")
    return sdist


def libraries_of(package: Package, release: str) -> str:
    order = package.releases.split()
    so_far = reversed(order[: order.index(release) + 1])
    return next((package.libraries[each] for each in so_far if each in package.libraries), "")


def unpack(package: Package, release: str, folder: Path) -> list[Path]:
    """Returns a module path that works as `pip install -e` would, with no copy installed."""
    source = folder / "source"
    source.mkdir()
    sdist = download(package.name, release)
    subprocess.run(["tar", "-xf", sdist, "--strip-components=1", "-C", source], check=True)
    code = source / "src" if (source / "src").is_dir() else source
    metadata = folder / "metadata" / f"{package.name.replace('-', '_')}-{release}.dist-info"
    metadata.mkdir(parents=True)
    shutil.copy(source / "PKG-INFO", metadata / "METADATA")
    return [code, metadata.parent]


def plant(seed: Seed, source: Path) -> None:
    file = source / seed.file
    text = file.read_text()
    if text.count(seed.old) != 1:
        sys.exit(f"{file} must have this once: {seed.old}")
    file.write_text(text.replace(seed.old, seed.new))


def record(xtrace: str, package: Package, release: str, seed_name: Optional[str] = None) -> Path:
    """Returns the trace of a release's suite. Every test in it has passed."""
    seed = package.seeds[seed_name] if seed_name else None
    folder = CACHE / "runs" / package.name / "-".join([release, *(seed_name or "").split()])
    python = environment(f"{releases.TEST_TOOLS} {libraries_of(package, release)}")
    deselections = [f"--deselect={test}" for test in package.deselected.split()]
    suite = [str(python), *package.suite.split(), *deselections]

    def fill() -> None:
        module_path = unpack(package, release, folder)
        if seed:
            plant(seed, folder / "source")
        options = ["--call-sites", "--project=.", "-d", str(folder / "trace")]
        with open(folder / "output", "w") as output, tempfile.TemporaryDirectory() as scratch:
            status = subprocess.call(
                [xtrace, "record", *options, "--", *suite],
                cwd=folder / "source",
                env={
                    "HOME": scratch,
                    "LANG": "C.UTF-8",
                    "PATH": os.defpath,
                    "PYTHONHASHSEED": "0",
                    "PYTHONPATH": os.pathsep.join(map(str, module_path)),
                    "TMPDIR": scratch,
                    "XDG_CACHE_HOME": str(interpreters.CACHE.parent),
                },
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=SUITE_TIMEOUT,
            )
        if status:
            sys.exit(f"the suite failed; see {folder / 'output'}")

    change = (seed.file, seed.old, seed.new) if seed else None
    return cached(folder, (suite, change), fill) / "trace"
