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

subprocess.run([sys.executable, "-qic", SOURCE], input=b"entry()\nentry()\n")
with tempfile.NamedTemporaryFile("w") as file:
    print(SOURCE, file=file, flush=True)
    environment = {**os.environ, "PYTHONSTARTUP": file.name}
    subprocess.run([sys.executable, "-qi"], input=b"entry()\n", env=environment)
leaf()
