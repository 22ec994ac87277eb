"""A process that does the plugin's work with files and commands.

A test is recorded and judged while its fixtures are active, and those may mock anything from
subprocess to the file system. So pytest's own process only writes to a pipe and reads from one.
"""

import os
import sys
from marshal import dumps, load
from threading import Lock
from time import monotonic
from typing import Any

from ._error import Error
from ._keeper import Keeper, close_all, make_pipe

_PATIENCE = 5.0  # seconds for it to end

_MAIN = """
import os, sys
sys.path = [*filter(None, sys.path), sys.argv[1]]
from xtrace._pytest_tasks import serve
os.chdir(sys.argv[2])
serve()
"""


class Agent:
    def __init__(self, folder: str) -> None:
        """Relative paths in its tasks start from this folder."""
        self._lock = Lock()
        self._keeper = Keeper()
        self._problem = "the process that judges the tests has died"
        (its_input, requests), (answers, its_output) = make_pipe(), make_pipe()
        self._requests, self._answers = open(requests, "wb"), open(answers, "rb")
        package_folder = os.path.dirname(os.path.dirname(__file__))
        try:
            # It forks, so that no test finds a child that it did not start.
            self._keeper.start(
                [sys.executable, "-S", "-c", _MAIN, package_folder, folder],
                {},
                [its_input, its_output, 2],
            )
        except (Error, OSError) as error:
            self._problem = f"cannot start the process that judges the tests: {error}"
        finally:
            close_all([its_input, its_output])

    def ask(self, task: str, *arguments: object) -> Any:
        """Calls a method of _pytest_tasks.Tasks."""
        try:
            with self._lock:
                self._requests.write(dumps((task, arguments)))  # type: ignore[arg-type]
                self._requests.flush()
                problem, answer = load(self._answers)
        except (OSError, EOFError):
            raise Error(self._problem) from None
        if problem:
            raise Error(problem)
        return answer

    def close(self) -> None:
        try:
            with self._answers, self._requests:
                self.ask("clean_up")
        except (Error, OSError):
            pass  # It has died, as the tests have said.
        self._keeper.reap(monotonic() + _PATIENCE)
