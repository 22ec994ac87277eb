# exit: 9
# calls: leaf=2 finish=2
"""A thread replaces the process, and then one ends it, while the main thread waits."""

import os
import sys
import threading


def leaf():
    return 1


def finish():
    leaf()
    if sys.argv[1:]:
        os._exit(9)
    os.execv(sys.executable, [sys.executable, __file__, "again"])


threading.Thread(target=finish).start()
threading.Event().wait()
