"""Writing the table of calls into a folder of Parquet files, which other traces may share.

Each trace in the folder has a number, which its ids are shifted by, and a manifest of that name.
Readers of Parquet pass over names that start with an underscore or have another ending.
"""

import contextlib
import itertools
import json
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any, Dict, List, Optional, Tuple

from ._error import Error
from ._table import describe

if TYPE_CHECKING:
    from ._reading import Trace

_ID_STEP = 10**12
_PROCESS_STEP = 10**6  # smaller, since readers expect a partition's key to fit 32 bits
_SHIFTED = "id", "parent", "function", "thread"
_MAX_NUMBER = 2**63 // _ID_STEP - 1
_MAX_OPEN_FILES = 16
_ROW_GROUP_ROWS = 1 << 17
_FILE_ROWS = 1 << 22  # Dask reads a file as one partition


def write(trace: "Trace", folder: str, number: Optional[int]) -> List[str]:
    try:
        import pyarrow
        import pyarrow.compute
        import pyarrow.parquet
    except ImportError as error:
        raise Error(f"to_parquet() needs pyarrow; pip install pyarrow ({error})") from None
    if not hasattr(pyarrow.RecordBatchReader, "from_stream"):
        raise Error(f"to_parquet() needs pyarrow 15 or later, not {pyarrow.__version__}")
    if number is not None and not (isinstance(number, int) and 0 <= number <= _MAX_NUMBER):
        raise Error(f"a trace's number is an integer from 0 to {_MAX_NUMBER}, not {number!r}")
    batches = pyarrow.RecordBatchReader.from_stream(trace.table())
    try:
        return _convert(pyarrow, trace, batches, Path(folder), number)
    except OSError as error:
        raise Error(f"cannot convert {trace.directory} into {folder}: {error}") from None
    finally:
        batches.close()


def _convert(
    arrow: Any, trace: "Trace", batches: Any, folder: Path, wanted: Optional[int]
) -> List[str]:
    """The files appear only once all are whole, so a failure leaves earlier ones as they were."""
    recordings = sorted(set(itertools.chain(*trace._recordings.values())))
    manifests = folder / "_traces"
    manifests.mkdir(parents=True, exist_ok=True)
    number, is_new = _claim_number(manifests, recordings, wanted)
    manifest, drafts = manifests / f"{number}.json", manifests / f"{number}.draft"
    shutil.rmtree(drafts, ignore_errors=True)
    drafts.mkdir()
    try:
        files = _Files(arrow, drafts, number)
        with contextlib.closing(files):
            for batch in batches:
                files.add(batch)
        functions = [
            {key: getattr(row, key) for key in ("name", "module", "kind", "file", "line")}
            for row in trace.rows
        ]
        for function, row in zip(functions, trace.rows):
            function["id"] = row.id + number * _ID_STEP
        about = {"recordings": recordings, **describe(trace), "functions": functions}
        (drafts / "manifest").write_text(json.dumps(about))
        _remove_partitions(folder, number)
        for draft, name in files.names.items():
            (folder / name).parent.mkdir(exist_ok=True)
            draft.replace(folder / name)
        (drafts / "manifest").replace(manifest)
    except BaseException:
        if is_new:
            _remove_partitions(folder, number)
            manifest.unlink()
        raise
    finally:
        shutil.rmtree(drafts)
    return [str(folder / name) for name in files.names.values()]


def _partitions(folder: Path) -> Dict[int, List[Path]]:
    """By the numbers of their traces."""
    found: Dict[int, List[Path]] = {}
    for partition in folder.glob("process=*"):
        key = partition.name.partition("=")[2]
        if key.isdecimal():
            found.setdefault(int(key) // _PROCESS_STEP, []).append(partition)
    return found


def _remove_partitions(folder: Path, number: int) -> None:
    for partition in _partitions(folder).get(number, []):
        for file in partition.glob("part-*.parquet"):
            file.unlink()
        with contextlib.suppress(OSError):  # the user's own files stay
            partition.rmdir()


def _claim_number(
    manifests: Path, recordings: List[str], wanted: Optional[int]
) -> Tuple[int, bool]:
    """Returns the number, and whether the folder did not have the trace yet."""
    for path in manifests.glob("[0-9]*.json"):
        try:
            number, theirs = int(path.stem), json.loads(path.read_text())["recordings"]
        except (FileNotFoundError, ValueError):
            continue  # another process is just claiming it, or giving it up
        if theirs == recordings and wanted in (None, number):
            return number, False
        if not set(theirs).isdisjoint(recordings):
            raise Error(
                f"{manifests.parent} has calls of this trace already, as its trace {number}; "
                "choose another folder"
            )
    taken = _partitions(manifests.parent)  # also by files that came without their manifest
    for number in itertools.count() if wanted is None else [wanted]:
        if number in taken:
            continue
        with contextlib.suppress(FileExistsError), open(manifests / f"{number}.json", "x") as file:
            json.dump({"recordings": recordings}, file)
            return number, True
    raise Error(f"another trace in {manifests.parent} has the number {wanted}")


class _Part:
    """A file that is being written, with the rows that do not fill a row group yet."""

    def __init__(self, arrow: Any, path: Path, schema: Any) -> None:
        self._arrow = arrow
        self._held: List[Any] = []
        self._written = self.rows = 0
        # A dictionary of times or ids would be built in vain, and given up when it grew.
        varied = [name for name in schema.names if name in ("id", "parent") or name[-3:] == "_ns"]
        self._writer = arrow.parquet.ParquetWriter(
            str(path),
            schema,
            compression="zstd",
            use_dictionary=[name for name in schema.names if name not in varied],
            column_encoding=dict.fromkeys(varied, "DELTA_BINARY_PACKED"),
        )

    def add(self, batch: Any) -> None:
        self._held.append(batch)
        self.rows += batch.num_rows
        if self.rows - self._written >= _ROW_GROUP_ROWS:
            self._flush()

    def _flush(self) -> None:
        held, self._held, self._written = self._held, [], self.rows
        if held:
            self._writer.write_table(self._arrow.Table.from_batches(held))

    def close(self) -> None:
        with self._writer:
            self._flush()


class _Files:
    """Gives each batch to the file of its process. A batch has rows of only one."""

    def __init__(self, arrow: Any, drafts: Path, number: int) -> None:
        self._arrow, self._drafts, self._number = arrow, drafts, number
        self._open: Dict[int, _Part] = {}  # the least recently used first
        self._counts: Dict[int, int] = {}
        self.names: Dict[Path, str] = {}  # what each draft is to be called

    def add(self, batch: Any) -> None:
        process = batch.column("process")[0].as_py()
        if process >= _PROCESS_STEP:
            raise Error(f"a trace in Parquet may have at most {_PROCESS_STEP - 1} processes")
        batch = self._for_file(batch)
        part = self._open.pop(process) if process in self._open else self._begin(process, batch)
        self._open[process] = part
        part.add(batch)
        if part.rows >= _FILE_ROWS:
            self._open.pop(process).close()
        elif len(self._open) > _MAX_OPEN_FILES:
            self._open.pop(next(iter(self._open))).close()

    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            for part in self._open.values():
                stack.callback(part.close)

    def _begin(self, process: int, batch: Any) -> _Part:
        count = self._counts[process] = self._counts.get(process, -1) + 1
        draft = self._drafts / str(len(self.names))
        key = process + self._number * _PROCESS_STEP
        self.names[draft] = f"process={key}/part-{count}.parquet"
        return _Part(self._arrow, draft, batch.schema)

    def _for_file(self, batch: Any) -> Any:
        """Parquet would repeat Arrow's whole dictionary in each row group, so it makes its own."""
        arrow, columns = self._arrow, {}
        for name, column in zip(batch.schema.names, batch.columns):
            if name in _SHIFTED:
                shift = arrow.scalar(self._number * _ID_STEP, arrow.int64())
                columns[name] = arrow.compute.add(column, shift)
            elif arrow.types.is_dictionary(column.type):
                columns[name] = column.dictionary_decode()
            elif name != "process":
                columns[name] = column
        return arrow.RecordBatch.from_pydict(columns, metadata=batch.schema.metadata)
