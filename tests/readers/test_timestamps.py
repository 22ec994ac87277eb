"""replay --timestamps."""

import json
from datetime import datetime

import forge
from harness import XTRACE, record_python, succeed, xtrace
from stories import MS, call, tell

BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"


def tell_at(moment):
    """`main` begins at this moment, and `work` 0.6 s later."""
    tell([call("main", 600 * MS, call("work", 600 * MS), "done")])
    start = round(datetime.fromisoformat(moment).timestamp() * 1000) * MS
    first = forge.record(forge.TRACE, [1, 0, 0, 0, start - 1000], ["9.9", forge.RUN, "app\0"])
    forge.path_of("header").write_bytes(first + forge.record(forge.CLOCK, [10**9, 10**9]))


def replay(zone, *options):
    return succeed(XTRACE, "replay", "--timestamps", *options, env={"TZ": zone}).stdout.splitlines()


def test_midnight_brings_a_new_date():
    tell_at("2026-12-31T23:59:59.500+01:00")
    assert replay(BERLIN) == [
        "# TIME             DURATION     TID     FUNCTION",
        "# 2026-12-31, UTC+01:00",
        "23:59:59.500000             [   100] | main() {",
        "# 2027-01-01, UTC+01:00",
        "00:00:00.100000  600.000 ms [   100] |   work();",
        "00:00:00.700000             [   100] |   /* mark: done */",
        "00:00:00.700000    1.200  s [   100] | } /* main */",
    ]
    assert replay("NST3:30")[1] == "# 2026-12-31, UTC-03:30"


def test_the_end_of_summer_time_brings_a_new_offset():
    tell_at("2026-10-25T02:59:59.500+02:00")
    assert replay(BERLIN)[3] == "# 2026-10-25, UTC+01:00"
    main, work, *_ = map(json.loads, replay(BERLIN, "--format=json"))
    assert main["timestamp"] == "2026-10-25T02:59:59.500000+02:00"
    assert work["timestamp"] == "2026-10-25T02:00:00.100000+01:00"
    assert work["unix_ns"] - main["unix_ns"] == 600 * MS


def test_a_call_lies_between_the_programs_own_readings(python):
    source = """
        import time
        def work(): pass
        print(time.time_ns()); time.sleep(0.05); work(); time.sleep(0.05); print(time.time_ns())
        """
    trace = record_python(python, source)
    before, after = map(int, trace.result.stdout.split())
    entry, _ = trace.events("--timestamps", "-F", "work")
    assert before < entry["unix_ns"] < after
    assert "timestamp" not in trace.events()[0]


def test_a_trace_without_a_date_says_so():
    tell([call("main", MS)])
    result = xtrace("replay", "--timestamps")
    assert result.returncode == 2 and "does not say when it was recorded" in result.stderr
