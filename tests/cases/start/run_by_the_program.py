# exit: 0
# calls: leaf=1 entry=4
"""Code is started by runpy, by a reload and by a console that the program opens."""

import code
import importlib
import runpy
import sys
import tempfile


def leaf():
    return 1


with tempfile.TemporaryDirectory() as folder:
    with open(folder + "/plugin.py", "w") as file:
        file.write("def entry(): print(__name__)\nentry()\n")
    sys.path.insert(0, folder)
    runpy.run_path(file.name, run_name="__main__")
    plugin = importlib.reload(importlib.import_module("plugin"))
    code.InteractiveConsole(vars(plugin)).push("entry()")
leaf()
