# exit: 0
# calls: leaf=2
"""A child stops itself, and its parent sees that and continues it."""

import os
import signal


def leaf():
    return 1


pid = os.fork()
if not pid:
    leaf()
    os.kill(os.getpid(), signal.SIGSTOP)
    os._exit(leaf())
print(os.WSTOPSIG(os.waitpid(pid, os.WUNTRACED)[1]))
os.kill(pid, signal.SIGCONT)
print(os.waitpid(pid, 0)[1])
