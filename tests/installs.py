"""Installing the Python package as a user would, and seeing that it works."""

import os
import shutil
from pathlib import Path

from harness import ROOT, succeed

# Hooking math.sqrt takes the helper and capstone, and storing the calls takes zstd.
PROGRAM = "import math\ndef f(): math.sqrt(2)\nf()"

READ = "import xtrace; print(xtrace.load().calls('math.sqrt'), xtrace.__file__)"


def new_environment(python, name="env"):
    succeed(python, "-m", "venv", "--without-pip", name)
    return Path(name).absolute()


def assert_works(environment, *wrapper):
    """With an empty cache of plans, so that the helper has to run."""
    python, env = environment / "bin/python", {"XDG_CACHE_HOME": os.path.abspath("plans")}
    shutil.rmtree("plans", ignore_errors=True)
    command = environment / "bin/xtrace", "record", f"--python={python}", "-c", PROGRAM
    assert succeed(*wrapper, *command, env=env).stderr == ""
    calls, file = succeed(*wrapper, python, "-c", READ).stdout.split(maxsplit=1)
    assert calls == "1"
    assert file.startswith(str(environment))


def copy_checkout(name="checkout"):
    """The files that git has or would take, as they are now."""
    files = succeed("git", "ls-files", "-zco", "--exclude-standard", cwd=ROOT).stdout
    for file in files.split("\0")[:-1]:
        if (ROOT / file).exists():
            Path(name, file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / file, Path(name, file))
    return Path(name).absolute()
