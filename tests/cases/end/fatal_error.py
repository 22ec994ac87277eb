# exit: 0
# calls: leaf=2
"""faulthandler reports a crash and a fatal error, with the program's own stack."""

import ctypes
import faulthandler
import subprocess
import sys


def leaf():
    return 1


if sys.argv[1:] == ["crash"]:
    faulthandler.enable()
    ctypes.string_at(leaf())
elif sys.argv[1:]:
    ctypes.pythonapi.Py_FatalError(b"!" * leaf())
for how in ("crash", "fatal"):
    child = subprocess.run([sys.executable, __file__, how], capture_output=True, text=True)
    print(child.returncode, [line for line in child.stderr.split("\n") if ", line " in line])
