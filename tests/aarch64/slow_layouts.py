"""The offsets of every Python release hold on aarch64, where some of libc's types are larger.

This runs on the host, which has the releases' headers. Only the programs run in the guest.
"""

import sys

import interpreters
import root
from harness import interpreter, succeed
from python.test_python_layout import build_check


def test_the_layout_of_every_release():
    # The system's headers are for one CPU alone; the guest has its own, and checks them there.
    builds = {name: (name,) for name in interpreters.NAMES if name != "system"}
    builds["3.15t"] = "3.15", "-DPy_GIL_DISABLED=1"
    for label, (name, *flags) in builds.items():
        sysroot = f"--sysroot={root.SYSTEM}"
        program = build_check(interpreter(name), sysroot, *flags, compiler="aarch64-linux-gnu-gcc")
        program.rename(f"check-{label}")
    script = 'for check in check-*; do echo "$check:" $(./$check || echo crashed); done'
    machine = root.HERE / "machine.py", "--system-python-only", "--folder=."
    env = {
        "XDG_CACHE_HOME": str(interpreters.CACHE.parent),
        "PYTHONPATH": str(root.HERE.parent / "support"),
    }
    output = succeed(sys.executable, *machine, "sh", "-c", script, env=env).stdout
    assert sorted(output.splitlines()) == sorted(f"check-{label}:" for label in builds)
