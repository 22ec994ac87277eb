"""What runs in the agent's process."""

import contextlib
import marshal
import os
import shutil
import signal
import sys
import tempfile
import time
from typing import Any, Dict, List, Optional, Tuple

from . import _recorder
from ._error import Error
from ._pytest_names import baseline_path
from ._reader_process import read_document

# Whichever test comes first pays for these: imports, and fixtures that it asks for as it runs.
_SHARED_WORK = ["--notrace=<import>", "--notrace=_pytest.fixtures.FixtureDef.execute"]


class Tasks:
    def __init__(self) -> None:
        self._folders: List[str] = []
        self._recorders: Dict[str, int] = {}
        self._to_remove: List[str] = []

    def start_recorder(self, options: List[str]) -> Tuple[str, str]:
        """Returns a temporary data directory, and the run folder to join."""
        directory = tempfile.mkdtemp(prefix="xtrace-")
        self._folders.append(directory)
        pid, run_folder = _recorder._start(directory, options).split(" ", 1)
        self._recorders[directory] = int(pid)
        return directory, run_folder

    def wait_for_recorder(self, directory: str) -> None:
        _recorder._wait_for_end(os.path.join(directory, "header"))
        del self._recorders[directory]

    def delete(self, directory: str) -> None:
        if directory in self._recorders:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._recorders.pop(directory), signal.SIGKILL)
        self._folders.remove(directory)
        self._to_remove.append(directory)
        self.remove_deleted(tries=4)

    def remove_deleted(self, tries: int) -> None:
        """NFS and FUSE keep a folder until a little after its files have been unmapped."""
        for _ in range(tries):
            for directory in self._to_remove:
                shutil.rmtree(directory, ignore_errors=True)
            self._to_remove = list(filter(os.path.exists, self._to_remove))
            if not self._to_remove:
                return
            time.sleep(0.005)

    def clean_up(self) -> None:
        for directory in list(self._folders):
            self.delete(directory)

    def find_baseline(self, folder: str, test_id: str, will_write: bool) -> Optional[str]:
        baseline = folder / baseline_path(test_id)
        if will_write:
            try:
                baseline.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise Error(f"cannot store a baseline: {error}") from None
        return str(baseline) if will_write or baseline.exists() else None

    def check(self, directory: str, region: str, words: List[str]) -> Any:
        during = os.fsdecode(b"--during=" + region.encode())
        return read_document("check", f"--data={directory}", during, *_SHARED_WORK, *words)[0]


def serve() -> None:
    """Until pytest's process ends, in whatever way."""
    if os.fork():
        os._exit(0)
    # Whoever reads pytest's output would wait for this process too.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    tasks = Tasks()
    try:
        while True:
            task, arguments = marshal.load(sys.stdin.buffer)
            answer: Tuple[Optional[str], Any]
            try:
                answer = None, getattr(tasks, task)(*arguments)
            except (Error, OSError, ValueError) as error:
                answer = str(error), None
            sys.stdout.buffer.write(marshal.dumps(answer))
            sys.stdout.buffer.flush()
    except (EOFError, BrokenPipeError):
        pass
    finally:
        tasks.clean_up()
        tasks.remove_deleted(tries=400)
