"""Reading each export with the program that it is for. Each reader gives a list of Entry."""

import collections
import json
import os
import pstats
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import ROOT, succeed

# Before the tests move the cache.
FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "xtrace/viewers"

SVG = "{http://www.w3.org/2000/svg}"

# Some of a function's counts and nanoseconds. What the format lacks is None.
Entry = collections.namedtuple("Entry", "name file line calls total self")

# A slice of a timeline, or a mark. A format that has no flags or categories gives None for them.
Slice = collections.namedtuple("Slice", "name category file line start end depth flags")

# `slices` are in the order that they begin.
Track = collections.namedtuple("Track", "name pid tid process slices")


def viewer(name):
    found = FOLDER / name if (FOLDER / name).exists() else shutil.which(name)
    if not found:
        pytest.skip(f"{name} is not installed; tests/install-viewers installs it")
    return found


def perfetto_rows(path, *queries):
    """Each query selects one JSON array."""
    script = ROOT / "tests/tools/perfetto-sql.js"
    output = succeed(viewer("node"), script, viewer("perfetto"), path, *queries).stdout
    return [json.loads(line) for line in output.split("\n") if line]


def keep(tracks, with_tracer):
    """A busy machine can make the tracer's own work long anywhere, so most tests leave it out."""
    for track in tracks:
        track.slices[:] = [s for s in track.slices if with_tracer or s.name != "<xtrace>"]
    return tracks


def perfetto_tracks(path, with_tracer=False):
    problems = "select json_array(name) from stats where value > 0 and severity != 'info'"
    slices = """
        select json_array(s.track_id, coalesce(h.name, t.name), p.pid, h.tid, p.name,
            s.name, s.category, ts, ts + dur, depth,
            (select json_group_object(key, display_value) from args
                where arg_set_id = s.arg_set_id))
        from slice s join track t on t.id = s.track_id
            left join thread_track ht on ht.id = t.id left join thread h using (utid)
            left join process_track pt on pt.id = t.id
            left join process p on p.upid = coalesce(h.upid, pt.upid)
        order by ts, s.id
        """
    tracks = {}
    for row in perfetto_rows(path, problems, slices):
        assert len(row) > 1, f"Perfetto complains of {row}"
        name, category, start, end, depth, found = row[5:]
        args = {key.split(".")[-1]: value for key, value in found.items()}
        file = args.get("file_name", args.get("file", ""))
        line = int(args.get("line_number", args.get("line", 0)))
        flags = {key for key, value in args.items() if value == "true"}
        track = tracks.setdefault(row[0], Track(*row[1:5], []))
        track.slices.append(Slice(name, category, file, line, start, end, depth, flags))
    return keep(list(tracks.values()), with_tracer)


def chrome_tracks(path, with_tracer=False):
    """Perfetto leaves the escapes in the strings of a slice, but for those with a quote."""

    def decode(text):
        return text if '"' in text else json.loads(f'"{text}"')

    assert json.loads(Path(path).read_text())["traceEvents"]
    tracks = perfetto_tracks(path, with_tracer)
    for track in tracks:
        track.slices[:] = [
            s._replace(name=decode(s.name), file=decode(s.file)) for s in track.slices
        ]
    return tracks


def speedscope_tracks(path, with_tracer=False):
    """Checks the rules of speedscope's schema, and those that its importer adds."""
    document = json.loads(Path(path).read_text())
    assert document["$schema"] == "https://www.speedscope.app/file-format-schema.json"
    frames, tracks = document["shared"]["frames"], []
    for profile in document["profiles"]:
        assert (profile["type"], profile["unit"]) == ("evented", "nanoseconds")
        times = [profile["startValue"], *(e["at"] for e in profile["events"]), profile["endValue"]]
        assert times == sorted(times)
        slices, stack = [], []
        for event in profile["events"]:
            frame = frames[event["frame"]]
            if event["type"] == "O":
                place = frame.get("file", ""), frame.get("line", 0)
                slices.append(Slice(frame["name"], None, *place, event["at"], 0, len(stack), None))
                stack.append((len(slices) - 1, event["frame"]))
            else:
                index, opened = stack.pop()
                assert (event["type"], event["frame"]) == ("C", opened)
                slices[index] = slices[index]._replace(end=event["at"])
        assert not stack
        pattern = r"(?s)(.*) \(thread (\d+) of process (\d+): (.*)\)"
        name, tid, pid, process = re.fullmatch(pattern, profile["name"]).groups()
        tracks.append(Track(name, int(pid), int(tid), process, slices))
    return keep(tracks, with_tracer)


# The columns of each table in version 60 of the Firefox Profiler's format, as src/types/profile.ts
# and the upgraders in its source have them. Some are indexes of another table, or else null.
FIREFOX_COLUMNS = {
    "samples": "stack:stackTable? time weight",
    "markers": "name:stringArray data startTime endTime phase category:categories",
    "stackTable": "frame:frameTable prefix:stackTable?",
    "frameTable": """func:funcTable category:categories subcategory address inlineDepth nativeSymbol
        innerWindowID line column""",
    "funcTable": """name:stringArray source:sources? isJS relevantForJS resource lineNumber
        columnNumber""",
    "sources": "id filename:stringArray",
    "resourceTable": "lib name host type",
    "nativeSymbols": "libIndex address name functionSize",
}
FIREFOX_THREAD = """processType processStartupTime processShutdownTime registerTime unregisterTime
    pausedRanges name isMainThread processName pid tid samples markers"""
FIREFOX_META = """interval startTime processType categories product stackwalk version
    preprocessedProfileVersion markerSchema"""


def check_firefox_profile(profile):
    meta, shared = profile["meta"], profile["shared"]
    assert set(FIREFOX_META.split()) <= meta.keys() and profile["libs"] == []
    assert meta["preprocessedProfileVersion"] == 60 and meta["categories"][0]["color"] == "grey"
    tables = [(name, table) for name, table in shared.items() if name != "stringArray"]
    assert {name for name, _ in tables} == FIREFOX_COLUMNS.keys() - {"samples", "markers"}
    lengths = {name: table["length"] for name, table in tables}
    lengths.update(stringArray=len(shared["stringArray"]), categories=len(meta["categories"]))
    for thread in profile["threads"]:
        assert thread.keys() == set(FIREFOX_THREAD.split()) and isinstance(thread["pid"], str)
        assert thread["samples"]["weightType"] == "tracing-ms"
        tables += [(name, thread[name]) for name in ("samples", "markers")]
    for name, table in tables:
        for key, target, may_lack in re.findall(r"(\w+):?(\w*)(\??)", FIREFOX_COLUMNS[name]):
            assert len(table[key]) == table["length"]
            indexes = [index for index in table[key] if target and not (may_lack and index is None)]
            assert all(0 <= index < lengths[target] for index in indexes)
    assert all(p is None or p < i for i, p in enumerate(shared["stackTable"]["prefix"]))
    mains = [thread["pid"] for thread in profile["threads"] if thread["isMainThread"]]
    assert len(mains) == len(set(mains))


def firefox_tracks(path, with_tracer=False):
    """Makes boxes of the samples as the stack chart does, and checks the call tree's weights."""
    profile = json.loads(Path(path).read_text())
    check_firefox_profile(profile)
    shared, tracks = profile["shared"], []
    strings, prefixes = shared["stringArray"], shared["stackTable"]["prefix"]

    def path_of(stack):
        return [] if stack is None else [*path_of(prefixes[stack]), stack]

    def box(stack, time, depth):
        frame = shared["stackTable"]["frame"][stack]
        function, table = shared["frameTable"]["func"][frame], shared["funcTable"]
        category = profile["meta"]["categories"][shared["frameTable"]["category"][frame]]["name"]
        source = table["source"][function]
        file = "" if source is None else strings[shared["sources"]["filename"][source]]
        name, line = strings[table["name"][function]], table["lineNumber"][function] or 0
        return Slice(name, category, file, line, time, 0, depth, None)

    for thread in profile["threads"]:
        samples, slices, boxes = thread["samples"], [], []
        times, weights = ([round(ms * 1e6) for ms in samples[key]] for key in ("time", "weight"))
        for stack, time, weight, end in zip(samples["stack"], times, weights, times[1:] + times):
            assert weight == (0 if stack is None else end - time) >= 0
            stacks = path_of(stack)
            while boxes and boxes[-1][1] not in stacks:
                index, _ = boxes.pop()
                slices[index] = slices[index]._replace(end=time)
            for depth, each in list(enumerate(stacks))[len(boxes) :]:
                boxes.append((len(slices), each))
                slices.append(box(each, time, depth))
        assert not boxes
        for start, data in zip(thread["markers"]["startTime"], thread["markers"]["data"]):
            time, depth = round(start * 1e6), len(path_of(data.get("cause", {}).get("stack")))
            slices.append(Slice(strings[data["text"]], "mark", "", 0, time, time, depth, None))
        slices.sort(key=lambda piece: piece.start)
        ids = int(thread["pid"]), thread["tid"]
        tracks.append(Track(thread["name"], *ids, thread["processName"], slices))
    return keep(tracks, with_tracer)


TIMELINES = {
    "perfetto": perfetto_tracks,
    "chrome": chrome_tracks,
    "speedscope": speedscope_tracks,
    "firefox": firefox_tracks,
}


def entries_of_tracks(tracks):
    for track in tracks:
        stack = []
        for piece in track.slices:
            del stack[piece.depth :]
            duration = piece.end - piece.start
            is_call = piece.flags is not None and not (
                piece.flags & {"resume", "inherited", "clipped_start"}
            )
            calls = None if piece.flags is None else int(is_call)
            function = piece.name, piece.file, piece.line
            if stack:
                yield Entry(*stack[-1], calls and 0, 0, -duration)
            yield Entry(*function, calls, 0 if function in stack else duration, duration)
            stack.append(function)


def read_pprof(path):
    def top(sample_type, unit):
        options = [f"-sample_index={sample_type}", f"-unit={unit}", "-nodefraction=0"]
        result = succeed(viewer("pprof"), "-top", *options, path)
        assert result.stderr == ""
        rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.*)", result.stdout, re.M)
        return {name: (int(flat), int(total)) for flat, total, name in rows}

    raw = succeed(viewer("pprof"), "-raw", path).stdout
    assert "\ncalls/count wall/nanoseconds\n" in raw
    calls, wall = top("calls", "count"), top("wall", "ns")
    for name, (own, total) in wall.items():
        file, line = re.search(rf"M=1 {re.escape(name)} (?![(#])(.*):(\d+) s=", raw).groups()
        yield Entry(name, file, int(line), calls.get(name, [0])[0], total, own)


def read_pstats(path):
    stats = pstats.Stats(str(path))
    stats.sort_stats("cumulative").print_stats().print_callers().print_callees()
    for (file, line, name), (primitive, calls, own, total, callers) in stats.stats.items():
        assert primitive <= calls and sum(caller[0] for caller in callers.values()) <= calls
        file = "" if file == "~" else file
        yield Entry(name, file, line, calls, round(total * 1e9), round(own * 1e9))


def read_callgrind(path):
    def annotate(inclusive):
        options = [f"--inclusive={inclusive}", "--threshold=100", "--auto=no", "--show-percs=no"]
        result = succeed(viewer("callgrind_annotate"), *options, Path(path).resolve(), cwd="/")
        assert result.stderr == ""
        pattern = r"^ *([\d,]+) +([\d,]+)  (?:\?\?\?|/.*?\.(?:py|c)|<.*?>):(.*) \[.*\]$"
        rows = re.findall(pattern, result.stdout, re.M)
        return {name: [int(n.replace(",", "")) for n in numbers] for *numbers, name in rows}

    inclusive = annotate("yes")
    for name, (own, calls) in annotate("no").items():
        if name != "<all threads>":
            yield Entry(name, None, None, calls, inclusive[name][0], own)


def entries_of_boxes(boxes):
    """From (label, calls, total) for each box of a flame graph, with its depth, depth first."""
    stack = []
    for depth, label, calls, total in boxes:
        del stack[depth:]
        if stack:
            yield Entry(stack[-1], None, None, calls and 0, 0, -total)
        yield Entry(label, None, None, calls, 0 if label in stack else total, total)
        stack.append(label)


def read_folded(path):
    result = succeed(viewer("flamegraph.pl"), "--minwidth=0", "--width=1000000000000", path)
    assert result.stderr == ""
    boxes = []
    for group in ElementTree.fromstring(result.stdout).iter(f"{SVG}g"):
        label, total = re.match(r"(.*) \(([\d,]+) samples", group.findtext(f"{SVG}title")).groups()
        x, y = (float(group.find(f"{SVG}rect").get(key)) for key in "xy")
        boxes.append((x, -y, label, int(total.replace(",", ""))))
    root, *boxes = sorted(boxes)
    return entries_of_boxes((round((y - root[1]) / 16) - 1, s, None, n) for _, y, s, n in boxes)


def read_dot(path):
    result = succeed(viewer("dot"), "-Tjson", "-odot.json", "-Tsvg", "-odot.svg", path)
    assert result.stderr == ""
    groups = ElementTree.parse("dot.svg").iter(f"{SVG}g")
    names = {g.findtext(f"{SVG}title"): g.findtext(f".//{SVG}text") for g in groups}
    for node in json.loads(Path("dot.json").read_text())["objects"]:
        counts = (int(node[key]) for key in ("calls", "total_ns", "self_ns"))
        yield Entry(names[node["name"]], None, None, *counts)


def read_flamegraph(path):
    root, *boxes = ElementTree.parse(path).findall(f"{SVG}svg")
    whole, rows = int(root.get("data-total-ns")), []
    for box in boxes:
        total = int(box.get("data-total-ns"))
        assert float(box.get("width")[:-1]) == pytest.approx(100 * total / whole, abs=1e-6)
        depth = (int(box.get("y")) - int(root.get("y"))) // int(root.get("height")) - 1
        label = box.findtext(f"{SVG}title").split("\n")[0]
        rows.append((depth, label, int(box.get("data-calls")), total))
    return entries_of_boxes(rows)


READERS = {
    **{name: lambda path, f=read: entries_of_tracks(f(path)) for name, read in TIMELINES.items()},
    "pprof": read_pprof,
    "pstats": read_pstats,
    "callgrind": read_callgrind,
    "folded": read_folded,
    "dot": read_dot,
    "flamegraph": read_flamegraph,
}
