# exit: 0
# calls: leaf=1 entry=3
"""A directory, a zip file and a compiled file are each run as the program."""

import os
import py_compile
import subprocess
import sys
import tempfile
import zipfile


def leaf():
    return 1


SOURCE = "def entry(): print(__name__)\nentry()\n"

with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    with open("__main__.py", "w") as file:
        file.write(SOURCE)
    with zipfile.ZipFile("app.zip", "w") as archive:
        archive.writestr("__main__.py", SOURCE)
    py_compile.compile("__main__.py", "app.pyc")
    for program in (".", "app.zip", "app.pyc"):
        subprocess.run([sys.executable, program], check=True)
leaf()
