# exit: 141
# calls: leaf=2
"""A write to a closed pipe raises, and under the default action it kills."""

import os
import signal


def leaf():
    return 1


reader, writer = os.pipe()
os.close(reader)
for action in (signal.SIG_IGN, signal.SIG_DFL):
    signal.signal(signal.SIGPIPE, action)
    try:
        os.write(writer, bytes(leaf()))
    except BrokenPipeError as error:
        print(error, flush=True)
