# exit: 0
# calls: leaf=6
"""The options and variables that change how the interpreter starts and allocates."""

import os
import subprocess
import sys


def leaf():
    return 1


if sys.argv[1:]:
    print(leaf(), sys.flags, sys.warnoptions, sorted(sys.modules))
else:
    for options, variables in [
        ("-I -S", {}),
        ("-OO -bb -u", {}),
        ("-X dev -W error", {}),
        ("-X tracemalloc=5", {}),
        ("-X faulthandler -X utf8", {"PYTHONMALLOC": "debug"}),
        ("-s", {"LC_ALL": "C", "PYTHONIOENCODING": "latin-1", "PYTHONHASHSEED": "0"}),
    ]:
        command = [sys.executable, *options.split(), __file__, "child"]
        subprocess.run(command, env={**os.environ, **variables}, check=True)
