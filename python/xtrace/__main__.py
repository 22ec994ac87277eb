"""`python -m xtrace` is the xtrace command, for when that is not on PATH."""

import os
import signal
import sys

from ._files import COMMAND

if __name__ == "__main__":
    # Python ignores these, and the traced program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(COMMAND, ["xtrace", *sys.argv[1:]])
