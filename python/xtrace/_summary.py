"""What `Trace.summary` returns. xtrace-summary(1) describes the members."""

from typing import Any, List, NamedTuple, Optional, Sequence


class Finding(NamedTuple):
    """Something that looks wrong, with the command that shows more."""

    kind: str
    text: str
    command: str
    name: Optional[str]
    file: Optional[str]
    line: int
    cause: Optional[str]
    count: int  # type: ignore[assignment]
    time_ns: int
    call_file: Optional[str]  # these four need record --call-sites
    call_line: Optional[int]
    trip_file: Optional[str]
    trip_line: Optional[int]
    public_name: Optional[str] = None
    host: Optional[str] = None  # these two are of a straggler
    rank: Optional[int] = None
    retained_bytes: Optional[int] = None  # of a leak


class Branch(NamedTuple):
    """A row of the pruned call tree."""

    depth: int
    kind: str
    name: Optional[str]
    own: bool
    calls: int
    total_ns: int
    others: int
    libraries: List[str]
    ends_in: Optional[str]
    end_calls: int
    public_name: Optional[str] = None


class Share(NamedTuple):
    """A function's self time that is not idle, or its idle time for one waiter."""

    name: str
    own: bool
    calls: int
    self_ns: Optional[int]
    idle_ns: Optional[int]
    waiter: Optional[str]
    public_name: str = ""
    sampled: bool = False  # and so without calls


class Pool(NamedTuple):
    """The CPU time that threads without traced calls spent for one call, or for none."""

    name: str
    threads: int
    cpu_ns: int
    charged_to: Optional[str]
    spinning: bool


class Holder(NamedTuple):
    """The bytes of a function of the project and the libraries that it calls."""

    name: str
    own: bool
    allocated_bytes: int
    retained_bytes: int
    peak_bytes: int
    public_name: str


class Summary(NamedTuple):
    """Where the time went, and what looks wrong."""

    wall_ns: int
    busy_ns: int
    idle_ns: int
    findings: List[Finding]
    tree: List[Branch]
    idle: List[Share]
    functions: List[Share]
    pools: Sequence[Pool] = ()  # from record --sample
    holders: Sequence[Holder] = ()  # from record --memory


def summary_from(document: Any) -> Summary:
    kinds: Any = {"findings": Finding, "tree": Branch, "idle": Share, "functions": Share}
    for item in document["tree"] + document["idle"] + document["functions"]:
        item.update(sampled=item["calls"] is None, calls=item["calls"] or 0)
    for key, kind in {**kinds, "pools": Pool, "holders": Holder}.items():
        document[key] = [kind._make(map(item.get, kind._fields)) for item in document.get(key, [])]
    return Summary._make(map(document.get, Summary._fields))
