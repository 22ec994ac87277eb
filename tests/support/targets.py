"""Programs that run on while a test looks at them."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

from harness import XTRACE, succeed, wait_until


@contextlib.contextmanager
def running(*command, **options):
    """Yields the process once it has printed a line, which is in `said`. Kills it afterwards."""
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    words = [str(word) for word in command]
    with subprocess.Popen(
        words, text=True, start_new_session=True, **streams, **options
    ) as process:
        try:
            process.said = process.stdout.readline().strip()
            assert process.said
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def child_of(pid):
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[-1])


def wait_until_blocked(pid):
    """Until no thread has run between two looks."""
    looks = [None]

    def is_still():
        statuses = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status")]
        looks.append(statuses)
        return statuses == looks[-2] and not any("\nState:\tR" in text for text in statuses)

    wait_until(is_still)


def stacks(*words, before=()):
    return json.loads(succeed(*before, XTRACE, "stacks", "--format=json", *words).stdout)


def stacks_when(condition, *words):
    found = []
    wait_until(lambda: found.append(stacks(*words)) or condition(found[-1]))
    return found[-1]


def names(stack, *kinds):
    """Of a thread's or a task's frames, innermost first."""
    return [frame["name"] for frame in stack["frames"] if not kinds or frame["kind"] in kinds]


def by_name(stacks):
    return {stack["name"]: stack for stack in stacks}
