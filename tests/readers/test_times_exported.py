"""Net and estimated times in the exports, as the programs that they are for read them."""

import gzip
from pathlib import Path

import forge
import pytest
from harness import XTRACE, succeed
from stories import MS, call, tell, tell_of_cost, tell_of_samples
from viewers import READERS, TIMELINES

PROFILES = [name for name in READERS if name not in TIMELINES]


def export(name, *options):
    """Returns the file's bytes, and what the command said."""
    said = succeed(XTRACE, "export", f"--format={name}", "-o", "out", *options).stderr
    data = Path("out").read_bytes()
    return gzip.decompress(data) if name == "pprof" else data, said


def self_time(name, function):
    return sum(entry.self for entry in READERS[name]("out") if entry.name.split()[0] == function)


@pytest.mark.parametrize("name", PROFILES)
def test_a_profile_is_as_recorded_unless_it_says_otherwise(name):
    tell_of_cost()
    assert b"Net times" not in export(name)[0]
    assert self_time(name, "main") == 15 * MS
    assert b"cost is taken off, 16.000 ms (40.0%)" in export(name, "--times=net")[0]
    assert self_time(name, "main") == 10 * MS


@pytest.mark.parametrize("name", ["dot", "flamegraph"])
def test_a_picture_marks_rough_figures(name):
    tell_of_cost()
    data, _ = export(name, "--times=net")
    assert b"self ~2.000 ms" in data and b"~ marks a rough figure" in data
    assert b"~" not in export(name, "--times=net", "-N", "tiny", "-F", "work")[0]


@pytest.mark.parametrize("name", TIMELINES)
def test_a_timeline_shows_the_tracers_work_at_its_real_time(name):
    tell_of_cost()
    export(name, "--times=net")
    (track,) = TIMELINES[name]("out", with_tracer=True)
    assert [(s.name, s.start / MS, s.end / MS, s.depth) for s in track.slices[3:]] == [
        ("tiny", 18, 23, 2),
        ("<xtrace>", 23, 28, 2),
        ("work", 28, 40, 2),
    ]
    assert track.slices[4].category in ("tracer", None)


@pytest.mark.parametrize("name", TIMELINES)
def test_calls_that_take_no_time_keep_their_nesting_beside_the_tracers_work(name):
    instant = call("outer", 0, call("inner", 0))
    tell([call("main", MS, instant, 2 * MS, instant)], [instant], header=[forge.weights()])
    export(name)
    track = max(TIMELINES[name]("out", with_tracer=True), key=lambda track: len(track.slices))
    pair = [("outer", 1, 0), ("inner", 2, 0)]
    found = [(s.name, s.depth, s.end - s.start) for s in track.slices]
    assert found == [("main", 0, 3 * MS), *pair, ("<xtrace>", 1, 2 * MS), *pair]


@pytest.mark.parametrize("name", READERS)
def test_every_export_says_that_its_times_are_estimates(name):
    tell_of_samples(misses=3)
    data, said = export(name)
    assert "times are estimates" in said and "3 samples came late" in said
    assert b"3 samples came late" in data or b'"misses":3' in data
    assert self_time(name, "long") == 40 * MS
    if name in TIMELINES:
        assert TIMELINES[name]("out")[0].process == "app [times estimated]"
