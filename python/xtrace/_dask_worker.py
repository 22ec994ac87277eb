"""The part of xtrace.dask that runs in a worker's process. The client calls it with Client.run().

A process has one recording at a time, however many workers are in it. A `token` names it.
"""

import asyncio
import os
import pickle
import shutil
import socket
import tempfile
import time
import uuid
import warnings
from contextlib import ExitStack, suppress
from functools import partial, wraps
from typing import Any, Dict, Iterator, List, Sequence, Tuple
from unittest.mock import patch

import dask
import distributed.worker
from dask.utils import key_split

from ._api import mark, record, region
from ._error import Error
from ._reading import load

# What the two folders of a job are called, in the paths that the client gets.
TRACE, TABLES = "trace", "tables"

PIECE_SIZE = 4 << 20
Piece = Tuple[str, bytes]  # the path of a file, and its next bytes

_CLOCK_READINGS = 8
_WATCH_SECONDS = 10.0

# The worker's own machinery. Readers also hide the standard library and the C functions that these
# call, so dask._task_spec, which calls a task's function, must not be among them.
_HARNESS = """
    distributed.* tornado.* xtrace._dask* xtrace.dask.* zict.* psutil.* msgpack.* cloudpickle.*
    tblib.* sortedcontainers.* click.* dask.cli.* dask.config.* dask.sizeof.*
    dask.utils.key_split dask.utils.parse_* dask.utils.funcname dask.utils.typename
    dask.utils.has_keyword dask.utils.Dispatch.* threading.Thread._bootstrap* threading.Thread.run
    toolz.*sliding_window*
""".split()

# Its module has no name of its own under `python -m dask`.
_HARNESS.append(os.path.join(os.path.dirname(dask.__file__), "__main__.py"))

_RANDOM = uuid.uuid4().hex

_jobs: Dict[str, "_Job"] = {}


def _in_region(run_task: Any) -> Any:
    @wraps(run_task)
    def run(task: Any, *arguments: Any) -> Any:
        with region(key_split(task.key)):
            mark(str(task.key))
            return run_task(task, *arguments)

    return run


def _in_region_async(run_task: Any) -> Any:
    @wraps(run_task)
    async def run(task: Any, *arguments: Any) -> Any:
        with region(key_split(task.key)):
            mark(str(task.key))
            return await run_task(task, *arguments)

    return run


# Dask has no hook in the thread that runs a task, so these functions of its own are wrapped.
_WRAPPERS = {"_run_task": _in_region, "_run_task_async": _in_region_async}


class _Job:
    def __init__(self, worker: Any) -> None:
        # Dask clears this folder's parent if the process is killed.
        self.folder = tempfile.mkdtemp(prefix="xtrace-", dir=worker.local_directory)
        self.places: Dict[str, str] = {}
        self.pieces = self._read_pieces()
        self.undo = ExitStack()
        self.watch: Any = None

    def begin(self, rank: int, size: int, options: Sequence[str]) -> None:
        for name, wrap in _WRAPPERS.items():
            if not hasattr(distributed.worker, name):
                raise Error(f"distributed {distributed.__version__} cannot be recorded; upgrade it")
            wrapper = wrap(getattr(distributed.worker, name))
            self.undo.enter_context(patch.object(distributed.worker, name, wrapper))
        for name, value in ("XTRACE_RANK", rank), ("XTRACE_RANKS", size):
            self.undo.callback(os.environ.pop, name, None)
            os.environ[name] = str(value)
        harness = [f"--harness={glob}" for glob in _HARNESS]
        pattern = os.path.join(self.folder.replace("%", "%%"), TRACE)
        recording = self.undo.enter_context(record(pattern, *harness, *options))
        self.places[TRACE] = recording.directory

    def _read_pieces(self) -> Iterator[Piece]:
        for kind, place in self.places.items():
            for parent, _, names in os.walk(place):
                for path in filter(os.path.isfile, (os.path.join(parent, name) for name in names)):
                    name = os.path.join(kind, os.path.relpath(path, place))
                    yield name, b""
                    with open(path, "rb") as file:
                        for data in iter(partial(file.read, PIECE_SIZE), b""):
                            yield name, data


def identify() -> Tuple[str, str]:
    """What tells this process from all others, and its host."""
    return f"{_RANDOM}-{os.getpid()}", socket.gethostname()


async def read_clock(dask_worker: Any) -> Tuple[int, int]:
    """The least and the most nanoseconds by which this host is ahead of the scheduler's."""
    least, most = [], []
    for _ in range(_CLOCK_READINGS):
        asked = time.time_ns()
        answer = await dask_worker.scheduler.run_function(function=pickle.dumps(time.time_ns))
        answered = time.time_ns()
        theirs = getattr(answer["result"], "data", answer["result"])
        least.append(asked - theirs)
        most.append(answered - theirs)
    return max(least), min(most)


async def _discard_without(client: str, token: str, worker: Any) -> None:
    """Or a client that was killed would leave the worker recording for ever."""
    while True:
        await asyncio.sleep(_WATCH_SECONDS)
        with suppress(OSError):
            events = await worker.scheduler.events(topic=client)
            if any(event.get("action") == "remove-client" for _, event in events):
                return discard(token)


def begin(
    token: str, client: str, rank: int, size: int, options: Sequence[str], dask_worker: Any
) -> None:
    if _jobs:
        raise Error("another xtrace.dask.record() is recording it")
    job = _jobs[token] = _Job(dask_worker)
    try:
        job.begin(rank, size, options)
    except BaseException:
        discard(token)
        raise
    job.watch = asyncio.ensure_future(_discard_without(client, token, dask_worker))


def _job(token: str) -> _Job:
    if token not in _jobs:
        raise Error("it gave up the recording when the client left the scheduler")
    return _jobs[token]


def end(token: str) -> List[str]:
    """Returns the warnings about options that had no effect."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RuntimeWarning)
        _job(token).undo.close()
    return [str(warning.message) for warning in caught if warning.category is RuntimeWarning]


async def convert(token: str, number: int) -> None:
    job = _job(token)
    folder = os.path.join(job.folder, TABLES)

    def write() -> None:
        load(job.places[TRACE]).to_parquet(folder, number=number)

    await asyncio.get_running_loop().run_in_executor(None, write)
    job.places[TABLES] = folder


def read(token: str) -> List[Piece]:
    """The next pieces of its files, less than twice PIECE_SIZE in all, or none at the end."""
    pieces, size = [], 0
    for name, data in _job(token).pieces:
        pieces.append((name, data))
        size += len(name) + len(data)
        if size >= PIECE_SIZE:
            break
    return pieces


def discard(token: str) -> None:
    job = _jobs.get(token)
    if not job:
        return
    try:
        end(token)
    finally:
        del _jobs[token]
        if job.watch:
            job.watch.cancel()
        shutil.rmtree(job.folder, ignore_errors=True)
