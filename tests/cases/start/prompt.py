# exit: 0
# calls: leaf=1 entry=3
"""Statements are typed at the prompt, after a command and after a PYTHONSTARTUP file."""

import os
import subprocess
import sys
import tempfile


def leaf():
    return 1


SOURCE = "def entry(): return 7\n"

with tempfile.TemporaryDirectory() as home:
    os.environ["HOME"] = home  # for the prompt's history
    subprocess.run([sys.executable, "-qic", SOURCE], input=b"entry()\nentry()\n")
    os.environ["PYTHONSTARTUP"] = home + "/startup.py"
    with open(home + "/startup.py", "w") as file:
        file.write(SOURCE)
    subprocess.run([sys.executable, "-qi"], input=b"entry()\n")
leaf()
