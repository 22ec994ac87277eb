"""Reading a trace, through the JSON of `xtrace report` and `xtrace replay`."""

import os
import warnings
from typing import Any, Dict, Iterable, Iterator, List, Mapping, NamedTuple, Optional, Tuple, Union

from ._error import Error
from ._summary import Summary, summary_from
from ._table import Table

Patterns = Union[str, Iterable[str]]
Paths = Union[str, "os.PathLike[str]", Iterable[Union[str, "os.PathLike[str]"]]]
Ids = Union[int, str, Iterable[Union[int, str]]]  # such as 4711, or "1#7" where an id is shared
Time = Union[int, str]  # nanoseconds, or a number with a unit


class Row(NamedTuple):
    """A function's row of the report."""

    id: int
    name: str
    module: str
    qualname: str
    kind: str
    file: str
    line: int
    calls: int
    resumes: int
    total_ns: int
    self_ns: int
    min_ns: int
    median_ns: int
    p99_ns: int
    max_ns: int
    avg_ns: int
    cpu_ns: Optional[int] = None  # these two need record --waits or --sample
    self_cpu_ns: Optional[int] = None
    former_name: Optional[str] = None  # if an earlier release named the function otherwise
    net_total_ns: int = 0  # these two are without the tracer's cost
    net_self_ns: int = 0
    inherited_ns: int = 0  # the part of total_ns that is in no call, as after a fork
    elapsed_ns: Optional[int] = None  # these two include the time suspended
    max_elapsed_ns: Optional[int] = None
    public_name: str = ""  # as its package exports it, or else the same as name
    allocated_bytes: Optional[int] = None  # these four need record --memory
    self_allocated_bytes: Optional[int] = None
    retained_bytes: Optional[int] = None
    peak_bytes: Optional[int] = None
    ranks: Optional[int] = None  # these five are of a job's trace
    rank_min_ns: Optional[int] = None
    rank_mean_ns: Optional[int] = None
    rank_max_ns: Optional[int] = None
    slowest_rank: Optional[int] = None


class Group(NamedTuple):
    """A row of the report by something other than functions, such as modules or threads."""

    name: str
    pid: Optional[int]
    tid: Optional[int]
    calls: int
    resumes: int
    total_ns: int
    self_ns: int
    min_ns: int
    median_ns: int
    p99_ns: int
    max_ns: int
    avg_ns: int
    cpu_ns: Optional[int] = None  # these two need record --waits or --sample
    self_cpu_ns: Optional[int] = None
    process: Optional[int] = None  # unlike pid and tid, these two are unique in the trace
    thread: Optional[int] = None
    net_total_ns: int = 0  # these two are without the tracer's cost
    net_self_ns: int = 0
    cut: Optional[bool] = None  # by argument: whether the value lacks its end
    file: Optional[str] = None  # these three are of a line
    line: Optional[int] = None
    caller: Optional[str] = None
    inherited_ns: int = 0
    imported_by: Optional[str] = None  # these two are of an import
    failures: Optional[int] = None
    elapsed_ns: Optional[int] = None
    max_elapsed_ns: Optional[int] = None
    allocated_bytes: Optional[int] = None  # these four need record --memory
    self_allocated_bytes: Optional[int] = None
    retained_bytes: Optional[int] = None
    peak_bytes: Optional[int] = None
    host: Optional[str] = None  # these two need a trace with ranks or several hosts
    rank: Optional[int] = None
    work_ns: Optional[int] = None  # these two are of a rank
    waiting_ns: Optional[int] = None


class Call(NamedTuple):
    """One of a function's slowest calls. `load(call=...)` takes its id."""

    id: str
    name: str
    start_ns: int
    elapsed_ns: int
    pid: int
    tid: int
    args: Optional[Dict[str, str]] = None
    public_name: str = ""


class SuspendedTask(NamedTuple):
    """A task that was still suspended when its thread ended."""

    name: str
    pid: int
    tid: int
    since_ns: int
    waited_ns: int
    stack: List[str]  # outermost first


class Sampling(NamedTuple):
    """The figures of record --clock sampled."""

    period_ns: int
    resolution_ns: int  # below this, the time of a single call says nothing
    sampled_ns: int
    misses: int
    longest_miss_ns: int
    final: bool  # if not, the last three may be out of date


class ProcessMemory(NamedTuple):
    """The heap of one program that a process ran."""

    pid: int
    process: int
    command: str
    allocated_bytes: int
    retained_bytes: int
    peak_bytes: int
    peak_ns: int
    peak_resident_bytes: Optional[int]
    finished: bool  # if not, all that was live at its last event is retained


class Memory(NamedTuple):
    """The figures of record --memory, for the chosen processes together."""

    allocated_bytes: int
    retained_bytes: int
    peak_bytes: int
    peak_ns: int
    step_bytes: int  # smaller blocks are sampled
    sampled: bool
    lacks_frees: bool  # events are lost, so freed blocks may seem live
    notes: List[str]
    processes: List[ProcessMemory]


class Gap(NamedTuple):
    """Something that the trace lacks."""

    reason: str
    pid: int
    requested: bool
    process: int = 0


class Event(NamedTuple):
    """An entry, exit, mark, wait or stretch of the tracer's. Other fields are None or False."""

    event: str
    time_ns: int
    pid: int
    tid: int
    depth: int
    id: Optional[int] = None
    name: Optional[str] = None
    kind: Optional[str] = None
    duration_ns: Optional[int] = None
    text: Optional[str] = None
    lane: Optional[str] = None
    inherited: bool = False
    resume: bool = False
    suspend: bool = False
    raised: bool = False
    unfinished: bool = False
    clipped: bool = False
    args: Optional[Dict[str, str]] = None
    retval: Optional[str] = None
    exception: Optional[str] = None
    reason: Optional[str] = None
    state: Optional[str] = None
    waker_pid: Optional[int] = None
    waker_tid: Optional[int] = None
    timed_out: bool = False
    approximate: bool = False
    process: int = 0  # unlike pid and tid, these two are unique in the trace
    thread: int = 0
    waker_process: Optional[int] = None
    waker_thread: Optional[int] = None
    estimated: bool = False
    level: Optional[str] = None  # these three are of a mark from record --logs
    logger: Optional[str] = None
    message: Optional[str] = None
    call_file: Optional[str] = None  # these two are of an entry, with record --call-sites
    call_line: Optional[int] = None
    timestamp: Optional[str] = None  # these two are from events(timestamps=True)
    unix_ns: Optional[int] = None
    public_name: Optional[str] = None


class Line(NamedTuple):
    """A line of a function. From call sites, the hits and the self and suspended times are None."""

    file: str
    line: int
    hits: Optional[int]
    calls: int  # those that it made
    total_ns: int
    self_ns: Optional[int]
    suspended_ns: Optional[int]
    net_total_ns: int
    net_self_ns: Optional[int]
    text: Optional[str]  # None if the source is missing or different


class Listing(NamedTuple):
    """A function with its lines, as xtrace annotate shows it."""

    id: int
    name: str
    kind: str
    file: str
    line: int
    calls: int
    resumes: int
    total_ns: int
    unplaced_ns: int
    basis: str  # "lines" or "call_sites"
    source: str  # "current", "newer", "different" or "missing"
    lines: List[Line]
    public_name: str = ""


class Trace:
    """What `load` returns: a trace, as its filters show it."""

    directory: str  # the first of these
    directories: List[str]
    rows: List[Row]
    complete: bool
    gaps: List[Gap]
    total_ns: int
    wall_ns: int
    times: str
    tracer_ns: int
    estimated: bool
    sampling: Optional[Sampling]
    memory: Optional[Memory]
    suspended_tasks: List[SuspendedTask]

    def __init__(self, directory: Paths, filters: List[str], samples: bool = True) -> None:
        self.directories = [os.path.abspath(os.fsdecode(path)) for path in _each(directory)]
        if not self.directories:
            raise Error("no data directory is given")
        self.directory = self.directories[0]
        self._samples = samples
        self._words = [*(f"--data={path}" for path in self.directories), *filters]
        self._recordings = {path: _identify(path) for path in self.directories}
        report, self._said = self._read("report")
        for warning in self._said:
            warnings.warn(warning, RuntimeWarning, stacklevel=3)
        self.rows = [
            Row._make(map(_with_zeros(row).get, Row._fields)) for row in report["functions"]
        ]
        self.complete = report["complete"]
        self.gaps = [Gap._make(map(gap.get, Gap._fields)) for gap in report["gaps"]]
        self.total_ns = report["total_ns"]
        self.wall_ns = report["wall_ns"]
        self.times = report["times"]
        self.tracer_ns = report["tracer_ns"]
        self.estimated = report.get("estimated", False)
        sampling = report.get("sampling")
        self.sampling = sampling and Sampling._make(map(sampling.get, Sampling._fields))
        self.memory = _memory_from(report["memory"]) if "memory" in report else None
        tasks = report.get("suspended_tasks", [])
        self.suspended_tasks = [
            SuspendedTask._make(map(t.get, SuspendedTask._fields)) for t in tasks
        ]

    def __repr__(self) -> str:
        more = f" and {len(self.directories) - 1} more" if self.directories[1:] else ""
        return (
            f"<xtrace.Trace {self.directory!r}{more}: {sum(row.calls for row in self.rows)} "
            f"calls of {len(self.rows)} functions{'' if self.complete else ', incomplete'}>"
        )

    def _repr_html_(self) -> str:
        """In a notebook: the summary and the interactive page."""
        from ._display import Display, as_text

        try:
            self._check_unchanged()
            return Display(self._words + ["--no-samples"] * (not self._samples))._repr_html_()
        except Error as error:
            return as_text(f"{self!r}\nxtrace: {error}")

    def calls(self, name: str) -> int:
        """The calls of all functions with exactly this name or public name, or else former name."""
        named = [row for row in self.rows if name in (row.name, row.public_name)]
        named = named or [row for row in self.rows if row.former_name == name]
        return sum(row.calls for row in named)

    def groups(self, by: str) -> List[Group]:
        """The report by any choice of its --group-by, such as "module" or "line"."""
        report = self._read_more("report", f"--group-by={by}")
        rows = report["functions" if by == "function" else "groups"]
        return [Group._make(map(_with_zeros(row).get, Group._fields)) for row in rows]

    def lines(self, function: Optional[str] = None) -> List[Listing]:
        """The functions with this name or pattern, or else all that record --lines chose."""
        document = self._read_more("annotate", *([] if function is None else ["--", function]))
        for listing in document["functions"]:
            listing["lines"] = [Line._make(map(row.get, Line._fields)) for row in listing["lines"]]
        return [Listing._make(map(one.get, Listing._fields)) for one in document["functions"]]

    def summary(self) -> Summary:
        """The findings, the pruned call tree, idle time, and the functions with most self time."""
        return summary_from(self._read_more("summary"))

    def slowest(self, function: str, top: int = 10) -> List[Call]:
        """The slowest calls of the functions with this name or pattern, slowest first."""
        calls = self._read_more("slowest", f"--top={top}", "--", function)["calls"]
        return [Call._make(map(call.get, Call._fields)) for call in calls]

    def events(self, *, timestamps: bool = False) -> Iterator[Event]:
        """Every thread's events in time order, or with `awaits` in the logical tree's."""
        from ._reader_process import read_lines

        self._check_unchanged()
        defaults = [Event._field_defaults.get(field) for field in Event._fields]
        entered: Dict[Tuple[int, int], int] = {}
        for event in read_lines("replay", *self._words, *["--timestamps"] * timestamps):
            place = event["thread"], event["depth"]
            if event["event"] == "enter":
                entered[place] = event["time_ns"]
            elif event["event"] == "exit":
                event.setdefault("duration_ns", event["time_ns"] - entered.pop(place))
            yield Event._make(map(event.get, Event._fields, defaults))

    def table(self) -> Table:
        """A row for each call, as an Arrow stream for pyarrow, polars, DuckDB or pandas."""
        self._check_unchanged()
        return Table(self)

    def to_parquet(
        self, folder: "Union[str, os.PathLike[str]]", *, number: Optional[int] = None
    ) -> List[str]:
        """Writes table() with pyarrow, partitioned by process, and returns the files' paths.

        Several traces may share a folder. Each takes the first free `number`, which sets its ids
        apart. Give one where traces are converted on disks of their own, and gathered later.
        """
        from ._parquet import write

        return write(self, os.fsdecode(folder), number)

    def _read(self, command: str, *options: str) -> Tuple[Any, List[str]]:
        # Most programs that import xtrace read no trace, and need not pay for subprocess and json.
        from ._reader_process import read_document

        self._check_unchanged()
        without = not self._samples and command in ("report", "summary")
        return read_document(command, *self._words, *["--no-samples"] * without, *options)

    def _read_more(self, command: str, *options: str) -> Any:
        document, said = self._read(command, *options)
        for warning in said:
            if warning not in self._said:
                warnings.warn(warning, RuntimeWarning, stacklevel=3)
        return document

    def _check_unchanged(self) -> None:
        for path, recordings in self._recordings.items():
            if _identify(path) != recordings:
                raise Error(f"the trace in {path} was replaced or removed after it was loaded")


def _memory_from(memory: Any) -> Memory:
    fields = ProcessMemory._fields
    memory["processes"] = [ProcessMemory._make(map(one.get, fields)) for one in memory["processes"]]
    return Memory._make(map(memory.get, Memory._fields))


def _with_zeros(row: Dict[str, Any]) -> Dict[str, Any]:
    """A sampled frame has no figures of calls. With zeros, rows can still be added up."""
    keys = "calls", "resumes", "min_ns", "median_ns", "p99_ns", "max_ns", "avg_ns"
    return {**row, **dict.fromkeys(keys, 0)} if row["calls"] is None else row


def _identify(directory: str, levels: int = 3) -> List[str]:
    """Each recording has a folder with a random name. This searches as utils/trace/folders.h."""
    try:
        names = sorted(os.listdir(directory))
    except OSError:
        return []  # the reader will say why
    if any(os.path.isfile(os.path.join(directory, name)) for name in ("header", "events")):
        return [name for name in names if name.startswith("run-")]
    return [
        found
        for name in names
        if levels and not (name.startswith(".") or name.endswith(".old") or name == "old")
        for found in _identify(os.path.join(directory, name), levels - 1)
    ]


def _each(values: Union[Paths, Ids]) -> List[Any]:
    if isinstance(values, Iterable) and not isinstance(values, (str, bytes, os.PathLike)):
        return list(values)
    return [values]


def _time(time: Optional[Time]) -> str:
    if time is None:
        return ""
    # A float gets no unit, and so an error: it might be meant as seconds.
    return f"{time}ns" if hasattr(time, "__index__") else str(time)


def load(
    directory: Paths = "xtrace.data",
    *,
    only: Patterns = (),
    exclude: Patterns = (),
    hide: Patterns = (),
    path_to: Patterns = (),
    file: Paths = (),
    regex: bool = False,
    depth: Optional[int] = None,
    threshold: Optional[Time] = None,
    since: Optional[Time] = None,
    until: Optional[Time] = None,
    during: Optional[str] = None,
    pid: Ids = (),
    tid: Ids = (),
    own_code: bool = False,
    all_frames: bool = False,
    times: Optional[str] = None,
    awaits: bool = False,
    call: Optional[str] = None,
    samples: bool = True,
    clock_offsets: Optional[Mapping[str, Time]] = None,
) -> Trace:
    """Reads the trace in a data directory, with the filters of xtrace(1).

    Several directories, or a folder of them, are read as one trace. `clock_offsets` then says by
    how much each host's clock was ahead.

    With times="net", every duration has the tracer's cost taken off. The default is "recorded".
    With samples=False, the frames of record --sample are left out.

    Raises Error if it cannot be read. What the trace lacks, and a pattern that matches nothing,
    each give a RuntimeWarning.
    """
    lists: Dict[str, Union[Paths, Ids]] = {
        "filter": only,
        "notrace": exclude,
        "hide": hide,
        "path-to": path_to,
        "file": file,
        "pid": pid,
        "tid": tid,
        "clock-offset": [f"{host}={_time(time)}" for host, time in (clock_offsets or {}).items()],
    }
    values = {
        "match": "regex" if regex else None,
        "depth": depth,
        "threshold": None if threshold is None else _time(threshold),
        "range": None if since is None and until is None else f"{_time(since)}~{_time(until)}",
        "during": during,
        "times": times,
        "call": call,
    }
    flags = {"own-code": own_code, "all-frames": all_frames, "awaits": awaits}
    words = [f"--{name}={value}" for name, given in lists.items() for value in _each(given)]
    words += [f"--{name}={value}" for name, value in values.items() if value is not None]
    words += [f"--{name}" for name, given in flags.items() if given]
    return Trace(directory, words, samples)
