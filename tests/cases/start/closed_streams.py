# exit: 0
# calls: leaf=2
"""A child starts with no standard streams, and none of xtrace's files takes their place."""

import os
import subprocess
import sys


def leaf():
    return 1


def close_streams():
    os.closerange(0, 3)


leaf()
if sys.argv[1:]:
    sys.exit(40 + os.open(os.devnull, os.O_RDONLY) + (sys.stdout is None))
print(subprocess.run([sys.executable, __file__, "child"], preexec_fn=close_streams).returncode)
