"""Recording the workers of a running Dask cluster. See doc/dask.md."""

import asyncio
import os
import re
import shutil
import uuid
import warnings
from contextlib import suppress
from typing import Any, Dict, Iterable, List, Optional, Set, Tuple, Union

from . import _dask_folder as folders
from . import _dask_worker as remote
from ._error import Error
from ._reading import Trace, load
from ._recorder import words_for

__all__ = ["record"]

_Path = Union[str, "os.PathLike[str]"]

# How many workers send their files at a time, which bounds the client's and scheduler's memory.
_SENDERS = 4


class _Process:
    """One that has workers, of which `address` is the first. It is a rank of the job."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.host = ""
        self.rank = 0
        self.failure = ""  # why it has no trace


def _in_natural_order(name: str) -> List[Any]:
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]


def _describe(error: Exception) -> str:
    text = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
    return " ".join(text.split())


def _said_by_all(warned: List[List[str]]) -> List[str]:
    """An option has had an effect if it had one on any worker. Their hints may differ."""
    subjects = [{text.split(" matched ")[0]: text for text in texts} for texts in warned]
    first = subjects[0] if subjects else {}
    return [text for key, text in first.items() if all(key in each for each in subjects)]


class record:
    """Records every worker during a `with` block, and then fetches the traces into `directory`.

    The options are those of xtrace.record(). With `parquet`, each worker also converts its own
    trace, and the files are fetched into that folder. An asynchronous client needs `async with`.
    """

    def __init__(
        self,
        client: Any,
        directory: _Path = "xtrace.data",
        *options: str,
        parquet: Optional[_Path] = None,
        **keywords: object,
    ) -> None:
        self.directory = os.path.realpath(os.fsdecode(directory))
        self.parquet = None if parquet is None else os.path.realpath(os.fsdecode(parquet))
        self.ranks: Dict[str, int] = {}  # by the workers' addresses
        self._client = client
        self._options = [*words_for(keywords), *options]
        self._token = ""
        self._processes: List[_Process] = []
        self._joined: Set[str] = set()  # the workers that had joined before the block
        self._live: Set[str] = set()
        self._clocks: Dict[str, List[Tuple[int, int]]] = {}
        self._warnings: List[str] = []
        self._task: "Optional[asyncio.Future[None]]" = None

    def __enter__(self) -> "record":
        if self._client.asynchronous:
            raise Error("an asynchronous client needs `async with xtrace.dask.record(...)`")
        self._wait_for(self._begin)
        return self

    def __exit__(self, *exception: object) -> None:
        self._wait_for(self._end)
        self._warn()

    async def __aenter__(self) -> "record":
        if not self._client.asynchronous:
            raise Error("only an asynchronous client takes `async with`; use a plain `with`")
        await self._begin()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._end()
        self._warn()

    def load(self, **filters: Any) -> Trace:
        """The workers' traces as one, as from xtrace.load()."""
        return load(self.directory, **filters)

    def _warn(self) -> None:
        for text in self._warnings:
            warnings.warn(text, RuntimeWarning, stacklevel=3)

    def _wait_for(self, step: Any) -> None:
        """The step runs in the client's thread, which a KeyboardInterrupt does not reach."""

        async def start() -> None:
            self._task = asyncio.ensure_future(step())
            await self._task

        async def cancel() -> None:
            if self._task and self._task.cancel():
                await asyncio.wait([self._task])
            await self._discard()

        try:
            self._client.sync(start)
        except KeyboardInterrupt:
            self._client.sync(cancel)
            raise

    async def _call(self, process: _Process, function: Any, *arguments: object) -> Any:
        # The scheduler would keep trying to reach a worker that has gone.
        if process.address not in self._live:
            raise Error("it left the cluster")
        answers = await self._client.run(function, *arguments, workers=[process.address])
        return answers[process.address]

    async def _on_each(self, doing: str, step: Any) -> List[Any]:
        """Returns the results of those that succeed. The others take no further part."""
        results = []

        async def run(process: _Process) -> None:
            try:
                results.append(await step(process))
            except Exception as error:
                process.failure = f"Dask worker {process.address} {doing}: {_describe(error)}"

        await asyncio.gather(*map(run, self._sound()))
        return results

    def _sound(self) -> List[_Process]:
        return [process for process in self._processes if not process.failure]

    async def _find_workers(self) -> Set[str]:
        """Returns those that have ever joined, as far as the scheduler remembers."""
        self._live = set(await self._client.scheduler.ncores())
        events = await self._client.scheduler.events(topic="all")
        added = {event["worker"] for _, event in events if event.get("action") == "add-worker"}
        return self._live | added

    async def _find_processes(self) -> None:
        self._joined = await self._find_workers()
        workers = (await self._client.scheduler.identity(n_workers=-1))["workers"]
        addresses = sorted(workers, key=lambda each: _in_natural_order(str(workers[each]["name"])))
        identities = {address: address for address in addresses}

        async def identify(process: _Process) -> None:
            identities[process.address], process.host = await self._call(process, remote.identify)

        self._live = set(addresses)
        self._processes = list(map(_Process, addresses))
        await self._on_each("cannot record", identify)
        firsts: Dict[str, _Process] = {}
        self.ranks = {}
        for process in self._processes:
            process.rank = len(firsts)
            first = firsts.setdefault(identities[process.address], process)
            self.ranks[process.address] = first.rank
        self._processes = list(firsts.values())

    async def _read_clocks(self) -> None:
        """One host at a time, since the readings are only as exact as the answers are quick."""
        if len({process.host for process in self._processes if process.host}) < 2:
            return
        hosts = {p.host: p for p in self._sound() if p.address in self._live}
        for host, process in hosts.items():
            with suppress(Exception):  # Readers then say that the host has no offset.
                bounds = await self._call(process, remote.read_clock)
                self._clocks.setdefault(host, []).append(bounds)

    async def _begin(self) -> None:
        if self._token:
            raise Error("this recording is on already")
        folders.check(self.directory)
        if self.parquet and not folders.is_vacant(self.parquet):
            raise Error(f"{self.parquet} is there already; give a new folder, or an empty one")
        self._clocks, self._warnings = {}, []
        await self._find_processes()
        if not self._processes:
            raise Error("the cluster has no workers; call client.wait_for_workers() first")
        await self._read_clocks()
        self._token = uuid.uuid4().hex

        def begin(process: _Process) -> Any:
            job = self._token, self._client.id, process.rank, len(self._processes)
            return self._call(process, remote.begin, *job, self._options)

        try:
            if not await self._on_each("cannot record", begin):
                raise Error(self._processes[0].failure)
            folders.create(self.directory)
        except BaseException:
            await self._discard()
            raise

    async def _end(self) -> None:
        late: Iterable[str] = ()
        try:
            late = sorted(await self._find_workers() - self._joined)
            said = await self._on_each(
                "lost its trace", lambda process: self._call(process, remote.end, self._token)
            )
            self._warnings += _said_by_all(said)
            await self._read_clocks()
            if self.parquet:
                await asyncio.gather(*map(self._convert, self._sound()))
            senders = asyncio.Semaphore(_SENDERS)
            await self._on_each("lost its trace", lambda process: self._fetch(process, senders))
        finally:
            await self._discard()
            self._describe_folder(late)

    async def _convert(self, process: _Process) -> None:
        try:
            await self._call(process, remote.convert, self._token, process.rank)
        except Exception as error:
            self._warnings.append(
                f"{self.parquet} lacks Dask worker {process.address}: {_describe(error)}"
            )

    def _place(self, process: _Process) -> str:
        return os.path.join(self.directory, f"rank-{process.rank}")

    async def _fetch(self, process: _Process, senders: asyncio.Semaphore) -> None:
        # Readers pass over a folder whose name begins with a dot.
        partial = os.path.join(self.directory, f".rank-{process.rank}")
        try:
            async with senders:
                while True:
                    pieces = await self._call(process, remote.read, self._token)
                    if not pieces:
                        break
                    for name, data in pieces:
                        folders.append(partial, name, data)
            if self.parquet:
                folders.move_into(os.path.join(partial, remote.TABLES), self.parquet)
            os.rename(os.path.join(partial, remote.TRACE), self._place(process))
        finally:
            shutil.rmtree(partial, ignore_errors=True)

    async def _discard(self) -> None:
        token, self._token = self._token, ""
        if token:
            # Without the scheduler, the workers find out by themselves.
            with suppress(Exception):
                await self._client.run(remote.discard, token, on_error="ignore")

    def _describe_folder(self, late: Iterable[str]) -> None:
        """Writes down what is missing, and the offsets of the hosts that are not."""
        failures, offsets = {}, {}
        for process in self._processes:
            if not os.path.isdir(self._place(process)):
                unfetched = f"the trace of Dask worker {process.address} was not fetched"
                failures[self._place(process)] = process.failure or unfetched
            elif process.host in self._clocks:
                # A trace is placed by its start. The later reading shows how far it has drifted.
                readings = self._clocks[process.host]
                ahead = sum(readings[0]) // 2
                error = max(abs(bound - ahead) for bounds in readings for bound in bounds)
                offsets[process.host] = ahead, error
        for number, address in enumerate(late):
            reason = f"Dask worker {address} joined during the block, and was not recorded"
            failures[os.path.join(self.directory, f"late-{number}")] = reason
        for place, reason in failures.items():
            folders.write_failure(place, reason)
        folders.write_offsets(self.directory, offsets)
        self._warnings += failures.values()
