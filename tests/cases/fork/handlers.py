# exit: 0
# calls: leaf=6 prepare=1
"""Python runs around a fork: in register_at_fork's handlers, and in preexec_fn."""

import os
import subprocess


def leaf():
    return 1


def prepare():
    os.setsid()


os.register_at_fork(before=leaf, after_in_parent=leaf, after_in_child=leaf)
if not os.fork():
    os._exit(0)
os.wait()
subprocess.run(["true"], preexec_fn=prepare, check=True)
