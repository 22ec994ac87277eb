# exit: 0
# calls: leaf=5
"""Children start through the shell, os.spawn, a descriptor and a new terminal."""

import os
import pty
import shlex
import subprocess
import sys


def leaf():
    return 1


command = [sys.executable, __file__, "child"]
if sys.argv[1:]:
    print(leaf(), sys.stdin.isatty())
    sys.exit()
os.system(shlex.join(command))
subprocess.run("env -i " + shlex.join(command), shell=True)
os.spawnv(os.P_WAIT, sys.executable, command)
if not os.fork():
    os.execve(os.open(sys.executable, os.O_RDONLY), command, {})
os.wait()
pid, terminal = pty.fork()
if not pid:
    os.execv(sys.executable, command)
print(open(terminal, "rb", closefd=False).readline(), os.wait()[1])
