"""Running a reading command of xtrace, and turning its failures into errors."""

import contextlib
import os
from json import loads
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryFile
from typing import IO, Any, Iterator, List, Sequence, Tuple

from ._error import Error
from ._files import COMMAND

_BATCH_BYTES = 1 << 16


@contextlib.contextmanager
def _output_of(words: Sequence[str], said: List[str]) -> Iterator[IO[bytes]]:
    """Afterwards, `said` has the command's warnings."""
    # A second pipe could fill up while the first is being read.
    with TemporaryFile() as errors:
        try:
            process = Popen(
                [COMMAND, *words],
                stdin=DEVNULL,
                stdout=PIPE,
                stderr=errors,
                env={**os.environ, "XTRACE_RUN": ""},  # which keeps it out of any recording
            )
        except OSError as error:
            raise Error(f"cannot run {COMMAND}: {error.strerror}") from None
        with process:
            assert process.stdout
            try:
                yield process.stdout
            except BaseException:
                process.kill()
                raise
        errors.seek(0)
        for line in errors.read().splitlines():
            said.append(line.decode("utf-8", "replace").replace("xtrace: ", "", 1))
    if process.returncode < 0:
        raise Error(f"xtrace {words[0]} was killed by signal {-process.returncode}")
    # 1 is the verdict of a check.
    if process.returncode > 1:
        raise Error(said[-1] if said else f"xtrace {words[0]} gave status {process.returncode}")


def read_output(*words: str) -> Tuple[bytes, List[str]]:
    """Returns what the command writes, and its warnings."""
    said: List[str] = []
    with _output_of(words, said) as output:
        text = output.read()
    # A program that ignores SIGCHLD sees no status.
    if not text:
        raise Error(said[-1] if said else f"xtrace {words[0]} gave no answer")
    return text, said


def read_document(command: str, *words: str) -> Tuple[Any, List[str]]:
    """Returns the command's JSON, and its warnings."""
    text, said = read_output(command, "--format=json", *words)
    return loads(text), said


def read_lines(command: str, *words: str) -> Iterator[Any]:
    """Yields the JSON object on each line. Closing the iterator ends the command."""
    with _output_of([command, "--format=json", *words], []) as output:
        for lines in iter(lambda: output.readlines(_BATCH_BYTES), []):
            if not lines[-1].endswith(b"\n"):
                lines.pop()  # the command died, as its status will tell
            yield from loads(b"[%s]" % b",".join(lines))
