"""Installing the Python package as a user would, and seeing that it works."""

import os
import shutil
from pathlib import Path

from harness import ROOT, succeed

# Hooking math.sqrt takes the helper and libelf, and storing the calls takes zstd.
PROGRAM = "import math\ndef f(): math.sqrt(2)\nf()"

USE = """
import math, xtrace
with xtrace.record("inside"): math.sqrt(2)
calls = [xtrace.load(name).calls("math.sqrt") for name in ("xtrace.data", "inside")]
xtrace.load().table().__arrow_c_stream__()
print(*calls, xtrace.__file__)
"""


def new_environment(python, name="env"):
    succeed(python, "-m", "venv", "--without-pip", name)
    return Path(name).absolute()


def assert_works(environment, *wrapper):
    """With an empty cache of plans, so that the helper has to run."""
    python, env = environment / "bin/python", {"XDG_CACHE_HOME": os.path.abspath("plans")}
    shutil.rmtree("plans", ignore_errors=True)
    command = environment / "bin/xtrace", "record", f"--python={python}", "-c", PROGRAM
    assert succeed(*wrapper, *command, env=env).stderr == ""
    assert succeed(*wrapper, python, "-c", USE, env=env).stdout.startswith(f"1 1 {environment}/")


def copy_checkout(name="checkout"):
    """The files that git has or would take, as they are now."""
    files = succeed("git", "ls-files", "-zco", "--exclude-standard", cwd=ROOT).stdout
    for file in files.split("\0")[:-1]:
        if (ROOT / file).exists():
            Path(name, file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / file, Path(name, file))
    return Path(name).absolute()
