"""xtrace export: each format in its own viewer, and the file that it goes to."""

import collections
import gzip
import json
import os
import pstats
import re
import resource
import signal
import subprocess
from pathlib import Path
from time import time as now

import forge
import pytest
from forge import CALL, RETURN, event
from forged_calls import nest, write_events
from harness import (
    XTRACE,
    Trace,
    build,
    record,
    record_default,
    record_python,
    run,
    succeed,
    wait_until,
    write,
    xtrace,
)
from viewers import READERS, TIMELINES, perfetto_rows, read_dot, read_flamegraph, viewer

JSON_FORMATS = "chrome", "speedscope", "firefox"

HOSTILE = [
    'a\\"b\\',
    "semi;colon 12",
    "new\nline\x1b[31m",
    "</text><script>alert(1)</script>&amp;]]>",
    "(7) \\N \u202e\uffff",
    "λ\udcff",
]

PROGRAM = f"""
    import _thread, os, sys, time, _ctypes
    def a(n):
        if n: b(n)
    def b(n): c(n)
    def c(n): a(n - 1); a(0)
    def numbers():
        yield from range(3)
    def finish(generator): return list(generator)
    def fails(): raise ValueError
    def worker(done): a(1); done.release()
    def main():
        a(2)
        generator = numbers()
        next(generator); finish(generator)
        (lambda: 1)(); (lambda: 2)()
        try: fails()
        except ValueError: pass
        for name in {HOSTILE!a}:
            code = (lambda: a(0)).__code__.replace(co_qualname=name, co_filename=f"/{{name}}.py")
            type(a)(code, globals())()
        _ctypes.call_function(_ctypes.dlsym(_ctypes.dlopen("./native.so"), "down"), (2,))
        done = _thread.allocate_lock()
        done.acquire(); _thread.start_new_thread(worker, (done,)); done.acquire()
        if not os.fork():
            a(1); os._exit(0)
        os.wait()
    main()
    """


def export(format, *options, name="out"):
    result = succeed(XTRACE, "export", "--format", format, "-o", name, *options)
    assert (result.stdout, result.stderr) == ("", "")
    return name


def shown(text, format):
    """As the manual says that text is written."""
    if format not in JSON_FORMATS:
        text = text.replace("\n", "\\n").replace("\x1b", "\\x1b").replace("\u202e", "\\u202e")
    if format in ("dot", "flamegraph"):
        text = text.replace("\uffff", "\\uffff")
    # The brackets are flamegraph.pl's doing.
    return text.translate(str.maketrans(";<>", ":()")) if format == "folded" else text


def check_against_report(format, *options):
    expected = collections.defaultdict(collections.Counter)
    names, places = {}, set()
    for row in Trace().report(*options)["functions"]:
        name, file = shown(row["name"], format), shown(row["file"], format)
        line = f":{row['line']}" if row["line"] else ""
        names[f"{name} ({file}{line})" if file else name] = name
        if format not in ("folded", "flamegraph"):
            names[name] = name
        places.add((name, file.replace("\\", "/") if format == "perfetto" else file, row["line"]))
        expected[name].update(calls=row["calls"], total=row["total_ns"], self=row["self_ns"])

    found = collections.defaultdict(collections.Counter)
    for entry in READERS[format](export(format, *options)):
        name = names[re.sub(r" #\d+$", "", entry.name)]
        assert entry.file is None or (name, entry.file, entry.line) in places
        calls = expected[name]["calls"] - found[name]["calls"]
        calls = calls if entry.calls is None else entry.calls
        found[name].update(calls=calls, total=entry.total, self=entry.self)

    # A viewer leaves out what took no time, as a call can on a coarse clock.
    assert {n: c for n, c in found.items() if c["total"]} == {
        n: c for n, c in expected.items() if c["total"]
    }
    return found


def opening(entry):
    return forge.RESUME if "resume" in entry else forge.INHERIT if "inherited" in entry else CALL


def steady_trace():
    """Rewrites the trace so that each event takes 1 us: no frame is then too thin to draw."""
    source = Trace()
    rows = source.report()["functions"]
    kinds = ["python", "builtin", "native", "region", "gc"]
    functions = [
        forge.record(
            forge.FUNCTION,
            [row["id"], kinds.index(row["kind"]), row["line"], row["id"], 1],
            [row["module"], row["name"], row["file"]],
        )
        for row in rows
    ]
    threads = collections.defaultdict(list)
    for each in source.events():
        threads[each["tid"]].append(each)
    events = [
        event(RETURN, 0, 1000 * time)
        if each["event"] == "exit"
        else event(opening(each), each["id"], 1000 * time)
        for time, each in enumerate(sum(threads.values(), []), 1)
    ]
    os.rename("xtrace.data", "recorded")
    write_events(events, *functions)


@pytest.mark.parametrize("format", READERS)
def test_counts_and_times_agree_with_the_report(python, format):
    source = "int down(int n) { return n ? down(n - 1) : 0; }"
    build("native.c", source, "-shared", "-pg")
    record_default(python, PROGRAM, "-F", "main", "-F", "worker")
    if format == "flamegraph":
        steady_trace()
    if format == "folded":
        # flamegraph.pl makes XML that it cannot be asked to keep valid.
        found = check_against_report(format, "-H", "(7)*")
    else:
        found = check_against_report(format)
    assert [found[name]["calls"] for name in ("a", "numbers", "down")] == [17, 1, 3]

    events = Trace().events()
    times = [each["time_ns"] for each in events if each["name"] in ("c", "down")]
    span = f"{times[1]}ns~{times[-2]}ns"
    found = check_against_report(format, "-r", span, "-H", "b", "-N", "(7)*", "-D", "4")
    assert "b" not in found and found["main"]["calls"] == 0


@pytest.mark.parametrize("format", TIMELINES)
def test_timelines_name_processes_and_threads_through_fork_and_exec(python, format):
    source = """
        import os, sys, threading
        def work(): pass
        if len(sys.argv) == 1:
            thread = threading.Thread(target=work, name='fetch "λ"')
            thread.start(); thread.join()
            if not os.fork():
                work(); os.execv(sys.executable, [sys.executable, sys.argv[0], "again"])
            os.wait()
        else:
            work()
        """
    trace = record_default(python, source)
    calls = [each for each in trace.events("-F", "work") if each["event"] == "enter"]
    tracks = TIMELINES[format](export(format, "-F", "work"))
    found = sorted((s.start, t.pid, t.tid, t.name, t.process) for t in tracks for s in t.slices)
    assert [row[:3] for row in found] == [(c["time_ns"], c["pid"], c["tid"]) for c in calls]
    assert found[0][3] == 'fetch "λ"'
    assert [row[4].split("/")[-1] for row in found] == ["script.py"] + ["script.py again"] * 2


@pytest.mark.parametrize("format", TIMELINES)
def test_timelines_keep_regions_marks_and_flags(format):
    region = forge.record(forge.FUNCTION, [2, 3, 0, 0, 1], ["", "set up", ""])
    text = 'half "way"\n' + "x" * 5000
    events = [event(CALL, 2, 1000), event(CALL, 1, 1001), *forge.mark(text, 2234)]
    events += [event(forge.SUSPEND, 0, 3000), event(forge.RESUME, 1, 3000)]
    events += [event(forge.RAISE, 0, 3000), event(forge.ABANDON, 0, 4000)]
    write_events(events, forge.function(1, "f"), region)
    (track,) = TIMELINES[format](export(format))
    mark = ("mark: " if format == "speedscope" else "") + shown(text, format)
    assert [(s.name, s.start, s.end, s.depth) for s in track.slices] == [
        ("set up", 0, 3000, 0),
        ("f", 1, 2000, 1),
        (mark, 1234, 1234, 2),
        ("f", 2000, 2000, 1),
    ]
    assert track.slices[0].flags is None or [(s.category, s.flags) for s in track.slices] == [
        ("region", {"unfinished"}),
        ("python", {"suspend"}),
        ("mark", set()),
        ("python", {"resume", "raised"}),
    ]


@pytest.mark.parametrize("format", TIMELINES)
def test_tasks_and_greenlets_have_tracks_that_tell_running_from_suspended(python, format):
    source = """
        import asyncio, greenlet
        async def job():
            for i in range(100): await asyncio.sleep(0)
        def spin():
            while True: greenlet.getcurrent().parent.switch()
        async def main():
            await asyncio.gather(*[asyncio.create_task(job(), name=name) for name in "ab"])
        asyncio.run(main())
        for each in [greenlet.greenlet(spin), greenlet.greenlet(spin)] * 3: each.switch()
        """
    options = ["-F", "job", "-F", "spin", "-D", "1"]
    groups = record_python(python, source).report("--group-by=task", *options)["groups"]
    thread, *lanes = TIMELINES[format](export(format, *options))
    assert len(lanes) == len({lane.name for lane in lanes}) == 4
    for lane in lanes:
        (row,) = [row for row in groups if row["name"] == lane.name]
        runs, waits = lane.slices[::2], lane.slices[1::2]
        assert {run.name for run in runs} == {"job" if lane.name in ("a", "b") else "spin"}
        assert {wait.name for wait in waits} == {"<suspended>"}
        assert sum(run.end - run.start for run in runs) == row["total_ns"]
        assert sum(wait.end - wait.start for wait in waits) == row["suspended_ns"]
        assert [(s.start, s.end, s.line) for s in thread.slices if s.name == lane.name] == [
            (run.start, run.end, row["line"]) for run in runs
        ]


def test_firefox_has_categories_waits_gaps_and_the_date(python):
    source = """
        import time
        def nap(): time.sleep(0.01)
        nap()
        """
    before = now()
    record_default(python, source, "--waits", "-F", "nap")
    (track,) = TIMELINES["firefox"](export("firefox"))
    stack = {(s.depth, s.category) for s in track.slices}
    assert {(0, "python"), (1, "builtin"), (2, "wait")} <= stack
    assert before < json.loads(Path("out").read_text())["meta"]["startTime"] / 1000 < now()

    os.truncate("xtrace.data/events", 10)
    succeed(XTRACE, "export", "-o", "cut.firefox.json")
    (section,) = json.loads(Path("cut.firefox.json").read_text())["meta"]["extra"]
    gaps = [entry["value"] for entry in section["entries"] if entry["label"] == "Gap"]
    assert gaps and gaps == [gap["reason"] for gap in Trace().report()["gaps"]]


def test_times_stay_exact_in_chromes_microseconds():
    times = [1000003 * i + i * i for i in range(1, 2001)]
    write_events([event(RETURN if i % 2 else CALL, 1, time) for i, time in enumerate(times)])
    (track,) = TIMELINES["chrome"](export("chrome"))
    assert [time + times[0] for s in track.slices for time in (s.start, s.end)] == times


def test_callers_reach_pstats_and_dot():
    write_events(nest([1, 2, 1, 2]))
    stats = pstats.Stats(export("pstats")).stats
    f, g = ("app.py", 0, "f"), ("app.py", 0, "g")
    assert stats[f] == (1, 2, 40e-9, 70e-9, {g: (1, 0, 20e-9, 0)})
    assert stats[g] == (1, 2, 30e-9, 50e-9, {f: (2, 1, 30e-9, 50e-9)})
    assert len(list(read_dot(export("dot")))) == 2
    edges = json.loads(Path("dot.json").read_text())["edges"]
    assert [(e["tail"], e["head"], e["calls"], e["total_ns"]) for e in edges] == [
        (0, 1, "2", "50"),
        (1, 0, "1", "0"),
    ]


def test_callgrind_annotates_the_source_from_its_own_directory(python):
    record_default(python, "def g(): sorted([])\ndef f(): g(); g()\nf()")
    result = succeed(viewer("callgrind_annotate"), export("callgrind", "-F", "f"))
    assert result.stderr == ""
    assert re.search(r"def f\(\): g\(\); g\(\)\n.*=> script.py:g \(2x\)", result.stdout)


def test_long_names_stay_within_what_graphviz_takes():
    write_events(nest([1]), forge.function(1, "λ" * 20000))
    (entry,) = read_dot(export("dot"))
    assert entry.name == "λ" * 40 + "..."


def test_a_folded_name_does_not_end_like_a_count():
    write_events(nest([1]), forge.record(forge.FUNCTION, [1, 3, 0, 0, 1], ["", "step 12", ""]))
    assert Path(export("folded")).read_text() == "step_12 10\n"


def test_a_flame_graph_says_what_is_too_thin_to_draw():
    write_events([*nest([1, 2])[:-1], event(RETURN, 0, 10**9)])
    assert {entry.name for entry in read_flamegraph(export("flamegraph"))} == {"f (app.py)"}
    assert "Too thin to draw: 1 call path." in Path("out").read_text()


@pytest.mark.parametrize("format", READERS)
def test_an_empty_export_is_told_of(format):
    write_events(nest([1]))
    result = succeed(XTRACE, "export", "--format", format, "-o", "out", "-t", "1s")
    assert result.stderr == "xtrace: the export has no calls\n"
    assert format not in JSON_FORMATS or json.loads(Path("out").read_text())


def test_deep_recursion_makes_no_huge_export():
    write_events(nest([1, 2] * 8000))
    warnings = {}
    for format in READERS:
        warnings[format] = succeed(XTRACE, "export", "--format", format, "-o", format).stderr
        assert Path(format).stat().st_size < 1000 * 16000
    assert "recursion is folded" in warnings["folded"] and warnings["pprof"] == warnings["folded"]
    assert "calls nest 16000 deep" in warnings["perfetto"]
    assert Path("folded").read_text() == Path(export("folded", "--fold-recursion")).read_text()
    assert Path("folded").read_text().count("\n") == 2

    write_events(nest(range(1, 2100)), *(forge.function(i, f"f{i}") for i in range(1, 2100)))
    result = succeed(XTRACE, "export", "-o", "deep.pprof")
    assert "calls below level 2000 count as the self time" in result.stderr


@pytest.fixture
def many_calls():
    """2.7 million"""
    source = "int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }\n"
    record(build("app.c", source + "int main(void) { fib(30); }", "-pg"))


def test_a_size_warning_names_a_filter_that_helps(many_calls):
    words = ["export", "--format=chrome", "-o", "/dev/null"]

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (50 << 20, 50 << 20))

    # A sanitizer reserves terabytes.
    is_plain = b"__asan_init" not in XTRACE.read_bytes()
    warning = succeed(XTRACE, *words, preexec_fn=limit_memory if is_plain else None).stderr
    (threshold,) = re.findall(r"MB is more than .* short calls with -t (\w+),", warning)
    assert succeed(XTRACE, *words, "-t", threshold).stderr == ""


def test_a_graph_that_is_too_big_for_graphviz_is_told_of():
    events = [event(CALL, 1, 1)]
    for i in range(2, 1200):
        events += [event(CALL, i, 1000 * i), event(RETURN, 0, 1000 * i + (5 if i % 2 else 500))]
    functions = (forge.function(i, f"f{i}") for i in range(1, 1200))
    write_events([*events, event(RETURN, 0, 10**7)], *functions)
    warning = succeed(XTRACE, "export", "-o", "big.dot").stderr
    assert "1199 edges is more than Graphviz" in warning and "-t 10ns" in warning
    export("dot", "-t", "10ns")


@pytest.mark.parametrize(
    "name, format",
    [
        ("a.pftrace", "perfetto"),
        ("a.json.gz", "chrome"),
        ("a.speedscope.json", "speedscope"),
        ("a.firefox.json.gz", "firefox"),
        ("a.pb.gz", "pprof"),
        ("a.prof", "pstats"),
        ("callgrind.out.7", "callgrind"),
        ("a.folded", "folded"),
        ("a.dot", "dot"),
        ("a.svg.gz", "flamegraph"),
    ],
)
def test_the_name_chooses_the_format_and_gzip(name, format):
    write_events(nest([1, 2] * 100))
    data = Path(export("auto", name=name)).read_bytes()
    piped = subprocess.check_output([XTRACE, "export", "--format", format])
    assert (gzip.decompress(data) if name.endswith(".gz") and format != "pprof" else data) == piped


def test_perfetto_opens_gzip():
    write_events(
        [e for i in range(16000) for e in (event(CALL, 1, 9 + i), event(RETURN, 0, 9 + i))]
    )
    name = export("perfetto", name="big.pftrace.gz")
    assert perfetto_rows(name, "select json_array(count(*), max(depth)) from slice") == [[16000, 0]]


@pytest.mark.parametrize(
    "words, message",
    [
        ([], "choose a format with --format"),
        (["-o", "a.txt"], "choose a format with --format"),
        (["-o", "a.json", "--fold-recursion"], "--fold-recursion is for the formats"),
        (["-o", "a.json", "--fold-interpreter"], "not for timelines"),
        (["-o", "absent/a.json"], "cannot write absent/a.json: No such file"),
        (["-o", ".", "--format=dot"], "cannot write .: Is a directory"),
        (["-o", "/dev/full", "--format=dot"], "cannot write /dev/full: No space left"),
        (["-o", "a.json", "-d", "absent"], "there is no trace in absent"),
    ],
    ids=str,
)
def test_bad_usage_writes_nothing(words, message):
    write_events(nest([1]))
    result = xtrace("export", *words)
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr
    assert os.listdir() == ["xtrace.data"]


def test_binary_formats_stay_off_a_terminal():
    write_events(nest([1]))
    ours, theirs = os.openpty()
    words = [XTRACE, "export", "--format=perfetto"]
    result = subprocess.run(words, stdout=theirs, stderr=subprocess.PIPE, text=True)
    os.close(ours), os.close(theirs)
    assert result.returncode == 2 and "not for a terminal" in result.stderr


@pytest.fixture(params=["unnamed", "named"])
def environment(request):
    """Files are written with no name, but for file systems that cannot do that."""
    if request.param == "unnamed":
        return {}
    source = """
        #define _GNU_SOURCE
        #include <errno.h>
        #include <fcntl.h>
        #include <stdarg.h>
        int open(const char *path, int flags, ...) {
            va_list rest;
            va_start(rest, flags);
            if ((flags & O_TMPFILE) == O_TMPFILE) return errno = EOPNOTSUPP, -1;
            return openat(AT_FDCWD, path, flags, va_arg(rest, int));
        }
        """
    library = build("library/no_tmpfile.c", source, "-shared")
    return {"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"}


def test_a_failed_export_leaves_the_earlier_file(environment):
    write_events(nest([1] * 200))
    earlier = write("exports/a.json", "earlier")
    earlier.chmod(0o640)

    def limit_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    result = xtrace("export", "-o", earlier, preexec_fn=limit_size, env=environment)
    assert result.returncode == 2 and "a.json: File too large" in result.stderr
    assert (os.listdir("exports"), earlier.read_text()) == (["a.json"], "earlier")

    os.symlink("exports/a.json", "link.json")
    succeed(XTRACE, "export", "-o", "link.json", env=environment)
    assert len(json.loads(earlier.read_text())["traceEvents"]) == 402
    assert (os.listdir("exports"), earlier.stat().st_mode & 0o777) == (["a.json"], 0o640)


def test_an_interrupted_export_leaves_the_earlier_file(environment):
    """Its warning comes before the file is closed, and here waits on a full pipe."""
    write_events(nest([1] * 2000))
    earlier = write("exports/a.json", "earlier")
    for number in [signal.SIGTERM] + ([] if environment else [signal.SIGKILL]):
        reader, writer = os.pipe2(os.O_NONBLOCK)
        os.write(writer, bytes(1 << 21))
        os.set_blocking(writer, True)
        words = [XTRACE, "export", "-o", earlier]
        with subprocess.Popen(words, stderr=writer, env={**os.environ, **environment}) as process:
            wait_until(lambda: "\nwchar: 0\n" not in Path(f"/proc/{process.pid}/io").read_text())
            process.send_signal(number)
        os.close(reader), os.close(writer)
        assert process.returncode == -number
        assert (os.listdir("exports"), earlier.read_text()) == (["a.json"], "earlier")


def test_pipes_and_descriptors_are_written_in_place():
    write_events(nest([1] * 2000))
    expected = Path(export("folded", "-D", "2")).read_text()
    os.mkfifo("fifo")
    reader = os.open("fifo", os.O_RDONLY | os.O_NONBLOCK)
    export("folded", "-D", "2", name="fifo")
    assert os.read(reader, 1000).decode() == expected and Path("fifo").is_fifo()
    os.close(reader)

    command = f"'{XTRACE}' export --format=folded"
    write("log", "earlier\n")
    succeed("sh", "-c", f"{command} -D 2 -o /dev/stdout >>log && {command} -D 2 -o - >>log")
    assert Path("log").read_text() == "earlier\n" + 2 * expected
    closed_early = run("bash", "-c", f"set -o pipefail; {command} -o /dev/stdout | head -1")
    assert (closed_early.returncode, closed_early.stderr) == (0, "")


@pytest.mark.parametrize("format", ["perfetto", "chrome"])
def test_values_in_timelines(python, format):
    source = f"""
        import math
        def f(file, retval): return file
        def fails(): raise KeyError
        for text in {HOSTILE!a}: f(text, "x" * 100)
        f(1, 2), math.isclose(1, 1.5, abs_tol=1)
        try: fails()
        except KeyError: pass
        try: math.isclose(**{{{HOSTILE[0]!a}: 1}})
        except TypeError: pass
        """
    names = ["f", "fails", "math.isclose"]
    trace = record_default(python, source, *(f"-{o}{name}" for o in "AR" for name in names))
    events = [event for event in trace.events() if event["name"] in names]
    calls = [
        (entry.get("args", {}), end["retval"]) for entry, end in zip(events[::2], events[1::2])
    ]
    query = f"""
        select json_array(json_group_object(key, display_value))
        from slice s join args using (arg_set_id) where name in {tuple(names)}
        group by s.id order by ts
        """
    rows = [row for (row,) in perfetto_rows(export(format), query)]
    assert len(rows) == len(calls) == len(HOSTILE) + 4
    top = "debug" if format == "perfetto" else "args"
    for row, (arguments, result) in zip(rows, calls):
        texts = [text for key, text in row.items() if key.startswith(f"{top}.args.")]
        expected = [text.replace("\u202e", "\\u202e") for text in [*arguments.values(), result]]
        assert len(texts) == len(arguments)
        # Perfetto leaves some of JSON's escapes in place.
        assert format == "chrome" or [*texts, row[f"{top}.retval"]] == expected
    if format == "chrome":
        found = [
            each.get("args", {}) for each in json.loads(Path("out").read_text())["traceEvents"]
        ]
        assert [each["args"] for each in found if "args" in each] == [a for a, _ in calls if a]
        assert [each["retval"] for each in found if "retval" in each] == [r for _, r in calls]
    assert rows[len(HOSTILE)][f"{top}.args.file"] == "1"
    assert rows[-2][f"{top}.retval"] == "raised KeyError"


def test_an_export_never_replaces_the_trace():
    forge.write_trace({"events": forge.chunk([event(CALL, 1, 10), event(RETURN, 0, 20)])})
    os.symlink("xtrace.data/header", "link")
    for name in ("xtrace.data/events", "link", forge.path_of("1.log")):
        before = Path(name).read_bytes()
        result = xtrace("export", "--format=folded", "-o", name)
        assert (result.returncode, Path(name).read_bytes()) == (2, before)
        assert "is part of the trace" in result.stderr
    for _ in range(2):
        succeed(XTRACE, "export", "-o", "xtrace.data/calls.folded")
