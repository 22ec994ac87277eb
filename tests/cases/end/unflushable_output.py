# exit: 120
# calls: leaf=1
"""The last flush of stdout fails."""

import os
import sys


def leaf():
    return 1


sys.stdout = open(os.open("/dev/full", os.O_WRONLY), "w")
print(leaf())
