"""A damaged or hostile trace gives what is whole and says so, or is refused."""

import functools
import json
import os
import random
import resource
import shutil
from pathlib import Path

import forge
import pytest
from forge import CALL, EPOCH, RETURN, chunk, control, event, function, path_of, write_trace
from harness import ROOT, XTRACE, Trace, build, record, xtrace

SAMPLE = ROOT / "tests/samples/format-1"
SAMPLE_FILES = ["header", "events", "control", "1.log", "2.log", "2.ring"]
MEGABYTE = 1 << 20
TERABYTE = 1 << 40


@functools.cache
def is_sanitized():
    return b"__asan_init" in XTRACE.read_bytes()


def read(*words, megabytes=200):
    """Runs a reading command in so much memory, unless a sanitizer needs terabytes for itself."""

    def confine():
        resource.setrlimit(resource.RLIMIT_AS, (megabytes * MEGABYTE,) * 2)

    return xtrace(*words, preexec_fn=None if is_sanitized() else confine)


def outcome(*options, **limits):
    """The report of a trace that is whole, or else "incomplete" or "refused"."""
    result = read("report", "--format=json", *options, **limits)
    if result.returncode == 2:
        assert result.stdout == "" and "xtrace.data" in result.stderr
        return "refused"
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert ("the trace is incomplete" in result.stderr) == (not report["complete"])
    return report if report["complete"] else "incomplete"


def calls_and_gaps(**limits):
    result = read("report", "--format=json", **limits)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    calls = {row["name"]: row["calls"] for row in report["functions"]}
    return calls, [gap["reason"] for gap in report["gaps"]]


def flip(path, bit):
    with open(path, "r+b") as file:
        byte = os.pread(file.fileno(), 1, bit // 8)[0]
        os.pwrite(file.fileno(), bytes([byte ^ 1 << bit % 8]), bit // 8)


def sample_file(name):
    shutil.copytree(SAMPLE, "xtrace.data")
    return next(Path("xtrace.data").rglob(name))


def lost(tid=forge.PID):
    return f"some events of thread {tid} are damaged or missing"


def leaves(count, start=1, step=1):
    """Calls of f, one after another."""
    kinds = [(CALL, 1), (RETURN, 0)] * count
    return [event(*kind, start + i * step) for i, kind in enumerate(kinds)]


# Whole files


@pytest.mark.parametrize("name", SAMPLE_FILES)
@pytest.mark.parametrize(
    "replace",
    [
        lambda path, size: None,
        lambda path, size: path.touch(),
        lambda path, size: path.write_bytes(bytes(size)),
        lambda path, size: path.write_bytes(random.Random(1).randbytes(size)),
        lambda path, size: os.mkfifo(path),
        lambda path, size: path.mkdir(),
        lambda path, size: path.symlink_to(path.name),
        lambda path, size: (path.touch(), os.truncate(path, TERABYTE)),
    ],
    ids=["missing", "empty", "zeroed", "noise", "fifo", "folder", "loop", "hole"],
)
def test_a_file_that_is_replaced(name, replace):
    path = sample_file(name)
    size = path.stat().st_size
    path.unlink()
    replace(path, size)
    assert outcome() == ("refused" if name == "header" else "incomplete")
    for command in ("replay", "info"):
        assert read(command).returncode == (2 if name == "header" else 0)


@pytest.mark.parametrize("name", SAMPLE_FILES)
def test_a_terabyte_hole_after_a_file_costs_nothing(name):
    path = sample_file(name)
    calls = Trace().calls()
    os.truncate(path, TERABYTE)
    found, gaps = calls_and_gaps()
    assert found == calls
    assert bool(gaps) == (name not in ("control", "2.ring"))


def test_a_missing_run_folder_leaves_the_shape_of_the_calls():
    shutil.rmtree(sample_file("control").parent)
    assert outcome() == "incomplete"
    assert set(Trace().calls()) == {"<unknown>"}


@pytest.mark.parametrize("name", ["header", "events", "1.log", "2.log"])
def test_every_flipped_bit_under_a_checksum_is_noticed(name):
    path = sample_file(name)
    used = len(path.read_bytes().rstrip(b"\0"))
    for bit in random.Random(name).sample(range(8 * used), 40):
        flip(path, bit)
        assert outcome() in ("incomplete", "refused"), bit
        flip(path, bit)


@pytest.mark.parametrize("name", ["events", "control", "1.log", "2.log", "2.ring"])
def test_a_file_cut_anywhere_never_gives_another_answer(name):
    path = sample_file(name)
    data, whole = path.read_bytes(), outcome()
    used = len(data.rstrip(b"\0"))
    # The control file ends with settings, and all the events of the sample's ring are in a chunk.
    allowed = ["incomplete", whole] if name in ("control", "2.ring") else ["incomplete"]
    for size in [used - 1, *random.Random(name).sample(range(used), 20)]:
        path.write_bytes(data[:size])
        assert outcome() in allowed, size


def test_a_newer_format_is_refused():
    write_trace({"header": forge.header(version=2)})
    for command in ("report", "replay", "info"):
        result = read(command)
        assert (result.returncode, result.stdout) == (2, "")
        assert "has format 2, from xtrace 9.9" in result.stderr and "upgrade" in result.stderr


def test_new_records_and_fields_of_the_same_format_are_skipped():
    longer = forge.record(forge.FUNCTION, [1] + [0] * 20, ["", "f", ""] + ["new"] * 10)
    unknown = forge.record(200, [1, 2], ["new"])
    events = [event(CALL, 1, 1), event(9, 77, 2), event(10, 5, 3), event(RETURN, 0, 4)]
    files = {"header": forge.header(unknown), "1.log": forge.log(unknown, longer)}
    write_trace(files | {"events": chunk(events)})
    assert calls_and_gaps() == ({"f": 1}, [])


# Logs

A_GAP = forge.record(forge.GAP, [forge.PID], ["something went wrong"])
DAMAGED_LOG = "the log of process number 1 is damaged"


@pytest.fixture
def recorded_log():
    record(build("app.c", "void f(void) {} void g(void) {} int main(void) { f(); g(); }", "-pg"))
    return next(Path("xtrace.data").glob("*/1.log"))


def test_a_log_cut_between_records(recorded_log):
    data = recorded_log.read_bytes()
    for size in forge.boundaries(data):
        recorded_log.write_bytes(data[:size])
        assert outcome() == "incomplete", size


def test_a_log_with_one_record_zeroed(recorded_log):
    data = recorded_log.read_bytes()
    offsets = forge.boundaries(data)
    for start, end in zip(offsets, offsets[1:-1]):
        recorded_log.write_bytes(data[:start] + bytes(end - start) + data[end:])
        assert DAMAGED_LOG in Trace().gaps(), start


def test_a_log_with_its_end_zeroed(recorded_log):
    data = recorded_log.read_bytes()
    for size in forge.boundaries(data)[:-1]:
        recorded_log.write_bytes(data[:size].ljust(len(data), b"\0"))
        assert DAMAGED_LOG in Trace().gaps(), size


def test_a_record_torn_by_a_kill_is_no_damage():
    torn = bytes(8) + function(2, "g")[8:]
    write_trace({"1.log": forge.log(function(1, "f"), torn), "events": chunk(leaves(1))})
    assert calls_and_gaps() == ({"f": 1}, [])


def test_a_record_torn_as_it_is_copied_is_no_damage():
    """The first copy has a record's head but not all of its body, as on a weakly ordered CPU."""
    source = """
        #define _GNU_SOURCE
        #include <string.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        ssize_t pread(int fd, void *data, size_t size, off_t at) {
            static int tears;
            ssize_t length = syscall(SYS_pread64, fd, data, size, at);
            char *name = length > 0 ? memmem(data, length, "unwritten", 9) : NULL;
            if (name && !tears++) memset(name, 0, 9);
            return length;
        }
        ssize_t pread64(int, void *, size_t, off64_t) __attribute__((alias("pread")));
        """
    library = build("tear.c", source, "-shared")
    log = forge.log(function(1, "f"), function(2, "unwritten"))
    write_trace({"1.log": log, "events": chunk(leaves(1))})
    tearing = {"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    assert json.loads(xtrace("report", "--format=json", env=tearing).stdout)["gaps"] == []


def test_a_seal_tells_that_the_end_of_a_log_is_zeroed():
    whole = forge.log(function(1, "f"), forge.record(forge.EXIT, [9]))
    seal = forge.record(forge.SEAL, [1, forge.boundaries(whole)[-1]])
    files = {"header": forge.header(seal), "events": chunk(leaves(1))}
    write_trace(files | {"1.log": whole})
    assert calls_and_gaps() == ({"f": 1}, [])
    write_trace(files | {"1.log": forge.log(function(1, "f"))})
    assert calls_and_gaps() == ({"f": 1}, [DAMAGED_LOG])


def test_losing_the_record_of_a_gap_does_not_make_a_trace_whole():
    files = {"control": control(gaps=1), "events": chunk(leaves(1))}
    write_trace(files | {"1.log": forge.log(function(1, "f"), A_GAP)})
    assert Trace().gaps() == ["something went wrong"]
    write_trace(files)
    assert Trace().gaps() == ["something was left out, and the record of what is lost"]


def test_the_log_of_a_process_without_calls_is_missed_too():
    write_trace({"control": control(processes=2), "events": chunk(leaves(1))})
    assert calls_and_gaps() == ({"f": 1}, ["a process's log is missing"])


def test_a_header_cut_between_records_reads_as_a_killed_recorder_left_it(recorded_log):
    path = Path("xtrace.data/header")
    data = path.read_bytes()
    for size in forge.boundaries(data)[2:-1]:
        path.write_bytes(data[:size])
        assert (Trace().tree(), Trace().info()["exit_status"]) == ("main(f g)", None)
        path.write_bytes(data[:size].ljust(len(data), b"\0"))
        assert Trace().gaps() == ["the end of the header file is damaged"]


# Chunks


@pytest.mark.parametrize(
    "order, calls",
    [([0, 1], 4), ([1, 2], 4), ([0, 2], 4), ([0, 1, 1, 2], 6), ([0, 2, 1], 4), ([], 0)],
    ids=str,
)
def test_chunks_that_are_lost_repeated_or_out_of_order(order, calls):
    chunks = [chunk(leaves(2, 1 + 4 * n), first=4 * n, last=n == 2) for n in range(3)]
    write_trace({"events": b"".join(chunks[n] for n in order)})
    assert (Trace().calls()["f"], outcome()) == (calls, "incomplete")


def test_an_exit_from_nothing_is_damage():
    write_trace({"events": chunk([event(RETURN, 0, 1), *leaves(1, 2)])})
    assert calls_and_gaps() == ({"f": 1}, [lost()])


def test_a_chunk_after_a_hole_is_found():
    write_trace({})
    with open(path_of("events"), "wb") as file:
        file.seek(TERABYTE + 3)
        file.write(chunk(leaves(2)))
    assert calls_and_gaps() == ({"f": 2}, ["the events file is damaged"])


def test_the_search_for_chunks_gives_up():
    for false_starts, calls in ((65535, {"f": 1}), (65536, {})):
        write_trace({"events": b"xcnk" * false_starts + chunk(leaves(1))})
        assert calls_and_gaps() == (calls, ["the events file is damaged"])


# Rings, as a killed recorder leaves them

STEP = 1 << 20
IN_RING = [event(EPOCH), *leaves(50, STEP, STEP)]


def slot_bit(slot, bit):
    return 8 * (forge.PAGE + 8 * slot) + bit


def test_events_without_a_checksum_are_counted():
    write_trace({"1.ring": forge.ring(IN_RING)})
    assert calls_and_gaps() == ({"f": 50}, [])
    assert Trace().report()["unchecked_events"] == 101
    assert "unchecked    101 events" in Trace().read("info")
    write_trace({"events": chunk(IN_RING)})
    assert "unchecked_events" not in Trace().report()


@pytest.mark.parametrize(
    "slot, bit, calls",
    [
        (21, 3, 10),  # a call becomes an epoch
        (21, 2, 10),  # or an exit
        (21, 4, 10),  # or a call of no function
        (22, 2, 11),  # an exit becomes a call
        (22, 3, 11),  # or nothing known
        (22, 9, 11),  # or gains an operand
        (21, 56, 10),  # time goes back
        (21, 62, 11),  # or ahead, and then back
    ],
)
def test_a_ring_is_read_up_to_an_impossible_event(slot, bit, calls):
    write_trace({"1.ring": forge.ring(IN_RING)})
    flip(path_of("1.ring"), slot_bit(slot, bit))
    assert calls_and_gaps() == ({"f": calls}, [lost()])


@pytest.mark.parametrize("field", forge.RING_FIELDS)
def test_a_flipped_bit_in_a_rings_header(field):
    events = [event(EPOCH), *leaves(50, STEP, STEP), event(CALL, 2, 200 * STEP)]
    write_trace({"1.ring": forge.ring(events)})
    assert outcome()["complete"]
    for bit in range(8 * forge.RING_FIELDS[field], 8 * forge.RING_FIELDS[field] + 32):
        flip(path_of("1.ring"), bit)
        assert outcome() == "incomplete", bit
        flip(path_of("1.ring"), bit)


@pytest.mark.parametrize("error", [0, -4, 4, -4096, 4096])
def test_a_wrong_head_in_a_later_lap(error):
    events = [event(EPOCH), *leaves(140000, 100, 100)]
    tail = 1 + 2 * 16000
    data = bytearray(forge.ring(events, tail=tail))
    data[128:136] = forge.words([len(events) + error])
    write_trace({"events": chunk(events[:tail], last=False), "1.ring": data})
    calls, gaps = calls_and_gaps()
    assert (calls, gaps) == ({"f": 140000 + min(error, 0) // 2}, [lost()] if error else [])


def test_an_event_that_a_kill_kept_from_the_head_is_no_damage():
    data = bytearray(forge.ring([*IN_RING, event(CALL, 2, 200 * STEP)]))
    data[128:136] = forge.words([len(IN_RING)])
    write_trace({"1.ring": data})
    assert calls_and_gaps() == ({"f": 50}, [])


def test_a_ring_that_is_cut_short_gives_all_that_it_has():
    write_trace({"1.ring": forge.ring(IN_RING)[: slot_bit(75, 8) // 8]})
    assert calls_and_gaps() == ({"f": 37}, [lost()])


@pytest.mark.parametrize(
    "data", [None, b"", bytes(8192), b"X" + forge.ring(IN_RING)[1:]], ids=range(4)
)
def test_a_ring_that_the_recorder_never_saw_is_missed(data):
    write_trace({} if data is None else {"1.ring": data})
    assert calls_and_gaps() == ({}, ["the events of 1 thread are missing"])


def test_a_kill_may_leave_a_blank_ring():
    write_trace({"1.ring": bytes(8192), "1.log": forge.log()})
    assert calls_and_gaps() == ({}, [])


# Limits


def test_huge_ids_and_counts_take_no_memory():
    huge = (1 << 28) - 1
    end = forge.record(forge.END, [forge.PID, 0, 9, 0, 2**63])
    write_trace(
        {
            "header": forge.header(end),
            "control": control(2**32 - 1, 2**32 - 1, 2**32 - 1),
            "1.log": forge.log(function(1, "f"), function(huge, "g"), function(2**63, "h")),
            "events": chunk([*leaves(1), event(CALL, huge, 3), event(RETURN, 0, 4)]),
        }
    )
    assert calls_and_gaps() == (
        {"f": 1, "<unknown>": 1},
        [
            f"the events of {2**63 - 1} threads are missing",
            "the names of some functions are missing",
        ],
    )


def test_depth_is_limited_over_all_the_threads_in_a_walk():
    """Each thread opens three quarters of the limit, and closes none until the other has too."""
    size, count = forge.CHUNK_EVENTS, 384
    opening, late = [event(CALL, 1, 1)] * size, [event(CALL, 2, 9)]
    payload, events = forge.payload_of(opening), b""
    for thread in (1, 2):
        events += b"".join(
            chunk(opening, thread, n * size, False, 1, payload) for n in range(count)
        )
        events += chunk(late, thread, count * size)
    write_trace({"events": events, "control": control(threads=2)})
    result = read("replay", "-F", "g", megabytes=400)
    assert (result.returncode, result.stdout.count("g();")) == (0, 1)
    assert "calls nest more than 16777216 deep" in result.stderr


def many_threads(count, events):
    payload = forge.payload_of(events)
    chunks = b"".join(chunk(events, thread, payload=payload) for thread in range(1, count + 1))
    write_trace({"events": chunks, "control": control(threads=count)})


def test_overlapping_threads_do_not_hold_a_chunk_each():
    """Whole chunks would take 160 MB, so most threads get to their later calls by slices."""
    note = event(9, 0, 5)
    many_threads(1200, leaves(1, 1, 4) + ([note] * 4090 + leaves(1, 5, 0)) * 4 + leaves(1, 7))
    result = read("replay", megabytes=130)
    assert (result.returncode, result.stderr, result.stdout.count("f();")) == (0, "", 7200)


def test_the_number_of_overlapping_threads_is_limited():
    many_threads(32769, [event(CALL, 1, 1), event(RETURN, 0, 9)])
    assert calls_and_gaps() == ({"f": 32769}, [])
    result = read("replay")
    assert (result.returncode, result.stdout.count("f();")) == (0, 32768)
    assert "more than 32768 threads overlap" in result.stderr


def test_a_binary_is_read_once_however_its_path_is_spelt():
    program = build("app.c", "int main(void) {}", "-Wl,--build-id=none")
    records = []
    for n in range(1, 501):
        records.append(forge.record(forge.MODULE, [n], ["/" * n + str(program)]))
        records.append(forge.record(forge.NATIVE, [n, n, 1]))
    write_trace({"1.log": forge.log(*records), "events": chunk(leaves(1))})
    result = xtrace(
        "report", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert "app+0x1" in result.stdout


def test_a_module_that_is_a_fifo_is_not_opened():
    os.mkfifo("library")
    module = forge.record(forge.MODULE, [1], [os.path.abspath("library")])
    native = forge.record(forge.NATIVE, [1, 1, 16])
    write_trace({"1.log": forge.log(module, native), "events": chunk(leaves(1))})
    calls, (gap,) = calls_and_gaps()
    assert calls == {"library+0x10": 1} and "is gone or has changed" in gap
