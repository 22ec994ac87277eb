"""A process that does the plugin's work with files and commands.

A test is recorded and judged while its fixtures are active, and those may mock anything from
subprocess to the file system. So pytest's own process only writes to a pipe and reads from one.
"""

import os
import subprocess
import sys
from marshal import dumps, load
from threading import Lock
from typing import Any

from ._error import Error

_MAIN = """
import sys
sys.path = [*filter(None, sys.path), sys.argv[1]]
from xtrace._pytest_tasks import serve
serve()
"""


class Agent:
    def __init__(self, folder: str) -> None:
        """Relative paths in its tasks start from this folder."""
        self._lock = Lock()
        self._process = subprocess.Popen(
            [sys.executable, "-S", "-c", _MAIN, os.path.dirname(os.path.dirname(__file__))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=folder,
            env={**os.environ, "XTRACE_RUN": ""},  # which keeps it out of any recording
            start_new_session=True,  # to clean up after Ctrl-C
        )
        self._process.wait()  # It forks, so that no test finds a child that it did not start.

    def ask(self, task: str, *arguments: object) -> Any:
        """Calls a method of _pytest_tasks.Tasks."""
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        try:
            with self._lock:
                requests.write(dumps((task, arguments)))  # type: ignore[arg-type]
                requests.flush()
                problem, answer = load(answers)
        except (OSError, EOFError):
            raise Error("the process that judges the tests has died") from None
        if problem:
            raise Error(problem)
        return answer

    def close(self) -> None:
        assert self._process.stdin and self._process.stdout
        try:
            with self._process.stdout, self._process.stdin:
                self.ask("clean_up")
        except (Error, OSError):
            pass  # It has died, as the tests have said.
