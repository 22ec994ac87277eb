"""Running a reading command of xtrace, and turning its failures into errors."""

import contextlib
import json
import subprocess
import tempfile
from typing import IO, Any, Iterator, List, Sequence, Tuple

from ._error import Error
from ._files import COMMAND

_BATCH_BYTES = 1 << 16


@contextlib.contextmanager
def _output_of(words: Sequence[str], said: List[str]) -> Iterator[IO[bytes]]:
    """Afterwards, `said` has the command's warnings."""
    # A second pipe could fill up while the first is being read.
    with tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                [COMMAND, *words], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors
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
        raise Error("\n".join(said) or f"xtrace {words[0]} gave status {process.returncode}")


def read_document(*words: str) -> Tuple[Any, List[str]]:
    """Returns the command's JSON, and its warnings."""
    said: List[str] = []
    with _output_of([*words, "--format=json"], said) as output:
        text = output.read()
    # A program that ignores SIGCHLD sees no status.
    if not text:
        raise Error("\n".join(said))
    return json.loads(text), said


def read_lines(*words: str) -> Iterator[Any]:
    """Yields the JSON object on each line. Closing the iterator ends the command."""
    with _output_of([*words, "--format=json"], []) as output:
        for lines in iter(lambda: output.readlines(_BATCH_BYTES), []):
            if not lines[-1].endswith(b"\n"):
                lines.pop()  # the command died, as its status will tell
            yield from json.loads(b"[%s]" % b",".join(lines))
