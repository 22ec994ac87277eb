"""Runs parts of NumPy's and scikit-image's own test suites untraced, by default, and with every
function of their extensions patched. Each test must end the same way all three times."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import interpreters

# Later wheels of scikit-image leave out its tests.
PACKAGES = ["numpy==2.3.5", "scikit-image==0.25.2", "pytest<9", "hypothesis"]

SUITES = {
    "NumPy": [
        *(f"numpy._core.tests.test_{name}" for name in ("numeric", "ufunc", "dtype", "overrides")),
        *(f"numpy._core.tests.test_{name}" for name in ("umath", "indexing", "einsum", "strings")),
        "numpy.fft",
        "numpy.linalg.tests.test_regression",
        "numpy.polynomial",
        "numpy.random.tests.test_generator_mt19937",
    ],
    "scikit-image": [
        f"skimage.{name}" for name in ("color", "draw", "graph", "measure", "segmentation")
    ],
}

# This one also fails at random untraced, as SciPy's eigensolver does not repeat itself.
FLAKY = "test_reproducibility"

MODES = {"default": [], "all patched": ["-P", "*@*.cpython-*"]}


def environment() -> Path:
    folder = interpreters.CACHE / "pythons/suites"
    if not (folder / "bin/pytest").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", *PACKAGES], check=True)
    return folder / "bin/python"


def outcomes(command: list[str], modules: list[str], folder: str) -> dict[str, str]:
    options = ["-q", "-p", "no:cacheprovider", "-m", "not slow", "--junitxml=results.xml"]
    options += ["-k", f"not {FLAKY}"]
    subprocess.run(
        [*command, "-m", "pytest", *options, "--pyargs", *modules],
        cwd=folder,
        env={**os.environ, "PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"},
        stdout=subprocess.DEVNULL,
    )
    cases = ElementTree.parse(f"{folder}/results.xml").iter("testcase")
    return {
        f"{case.get('classname')}.{case.get('name')}": case[0].tag if len(case) else "passed"
        for case in cases
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("xtrace", type=os.path.abspath, help="the xtrace executable")
    parser.add_argument("--python", help="an interpreter that has the packages already")
    parser.add_argument("--modules", nargs="+", help="the tests to run instead of the usual ones")
    options = parser.parse_args()
    xtrace, python = options.xtrace, options.python or environment()
    suites = {" ".join(options.modules): options.modules} if options.modules else SUITES
    faults = 0
    for suite, modules in suites.items():
        with tempfile.TemporaryDirectory() as folder:
            plain = outcomes([str(python)], modules, folder)
        passed = sum(outcome == "passed" for outcome in plain.values())
        print(f"{suite}, untraced: {passed} of {len(plain)} tests pass", flush=True)
        faults += not passed
        for mode, words in MODES.items():
            with tempfile.TemporaryDirectory() as folder:
                traced = outcomes([xtrace, "record", *words, f"--python={python}"], modules, folder)
                report = json.loads(
                    subprocess.check_output([xtrace, "report", "--format=json"], cwd=folder)
                )
            different = sorted(
                name for name in {*plain, *traced} if plain.get(name) != traced.get(name)
            )
            calls = sum(row["calls"] for row in report["functions"])
            print(f"{suite}, {mode}: {len(different)} differ, {calls:,} calls", flush=True)
            for line in [*different, *(gap["reason"] for gap in report["gaps"])]:
                print(f"    {line}")
                faults += 1
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
