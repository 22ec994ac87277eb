# exit: 0
# calls: leaf=3 serve=1
"""asyncio handles a signal, and waits for a child."""

import asyncio
import os
import signal
import sys


def leaf():
    return 1


async def serve():
    stopped = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
    child = await asyncio.create_subprocess_exec(sys.executable, __file__, "child")
    await stopped.wait()
    return leaf() + await child.wait()


leaf()
if sys.argv[1:]:
    os.kill(os.getppid(), signal.SIGTERM)
else:
    print(asyncio.run(serve()))
