"""What the walk takes off for the tracer, in forged traces where a tick is a nanosecond."""

import collections
import random

import forge
import pytest
from forge import ABANDON, CALL, INHERIT, RAISE, RESUME, RETURN, SUSPEND, UNIT_PACE, event, overhead
from harness import Trace, succeed
from stories import BUILTIN, NATIVE

F, G, LEN, SIN, FETCH = 1, 2, 3, 4, 5
START = 1000

# The trace begins with this, at time 0, so that there is an interval before the first call.
ORIGIN = forge.mark("go", START)
Seen = collections.namedtuple("Seen", "name depth time duration self tracer self_tracer")


@pytest.fixture(scope="module")
def walk(build_reader):
    program = build_reader("events")

    def events(*options):
        lines = [line.split() for line in succeed(program, *options).stdout.splitlines()]
        return [Seen(name, *map(int, numbers)) for name, *numbers in lines]

    return events


def at(time, kind, function=0):
    return event(kind, function, START + time)


def write(*blocks, paces=(UNIT_PACE,), period=0, ring=None, **weights):
    """A chunk for each block of events. Without weights, the trace is like the first release's."""
    chunks, first = b"", 0
    for block, pace in zip(blocks, paces):
        chunks += forge.chunk(block, first=first, last=block is blocks[-1] and not ring, pace=pace)
        first += len(block)
    records = [forge.weights(**weights)] if weights else []
    records += [forge.record(forge.SAMPLING, [period])] if period else []
    names = [forge.function(F, "f"), forge.function(G, "g")] + [
        forge.record(forge.FUNCTION, [number, kind], ["__main__", name, ""])
        for number, kind, name in [(LEN, BUILTIN, "len"), (SIN, NATIVE, "sin")]
    ]
    names.append(forge.record(forge.FUNCTION, [FETCH, 0, 0, 0, 0, 0, 1], ["__main__", "fetch", ""]))
    log = forge.log(*names, forge.record(forge.EXIT, [1]))
    files = {"events": chunks, "header": forge.header(*records), "1.log": log}
    forge.write_trace(files | ({"1.ring": ring} if ring else {}))


def inside_f(*events):
    return [*ORIGIN, at(100, CALL, F), *events, at(10100, RETURN)]


def call_of_g(time, length=1000):
    return [at(time, CALL, G), at(time + length, RETURN)]


WEIGHTS = {"call": 40, "resume": 80, "coroutine": 100, "builtin": 120, "native": 160, "raised": 7}


@pytest.mark.parametrize(
    ("opens", "function", "closes", "inside", "outside"),
    [
        (CALL, G, RETURN, 20, 20),
        (RESUME, G, SUSPEND, 40, 40),
        (CALL, FETCH, SUSPEND, 50, 50),
        (RESUME, FETCH, RAISE, 57, 50),
        (CALL, LEN, RETURN, 60, 60),
        (CALL, SIN, RETURN, 80, 80),
        (CALL, G, RAISE, 27, 20),
        (CALL, LEN, RAISE, 60, 60),
        (INHERIT, G, RETURN, 0, 0),
        (INHERIT, G, ABANDON, 0, 0),
    ],
)
def test_half_of_a_cost_is_the_callers(walk, opens, function, closes, inside, outside):
    write(inside_f(at(1000, opens, function), at(2000, closes)), **WEIGHTS)
    for options, share in ([], 0), (["-n"], 1):
        inner, outer = walk(*options)
        own, everything = 20 + outside, 20 + outside + inside
        assert inner[2:] == (2000, 1000 - share * inside, 1000 - share * inside, inside, inside)
        assert outer[2:] == (10100, 10000 - share * everything, 9000 - share * own, everything, own)


@pytest.mark.parametrize(
    ("words", "cost"),
    [
        ([event(forge.TASK, 1)], 3),
        ([event(forge.NOTE, 1 << 8 | forge.ARGUMENTS), overhead("ticks", 100), forge.DATA], 105),
        ([at(500, forge.SYNC, 19)], 11),
        ([overhead("hidden_call", 100)], 250),
        ([overhead("ticks", 4321) | 0xDEAD << 48], 4321),
        (forge.slow_path(5000, START + 6000), 5011),
    ],
)
def test_what_is_not_a_call_costs_too(walk, words, cost):
    write(inside_f(*words), task=3, values=5, sync=11, hidden_call=2.5)
    assert walk()[-1].tracer == cost
    assert Trace().rows()["f"]["total_ns"] == 10000


def test_a_trace_without_weights_loses_nothing(walk):
    write(inside_f(*forge.slow_path(5000, START + 6000), *call_of_g(7000)))
    assert [seen.duration for seen in walk("-n") if seen.name != "<tracer>"] == [1000, 10000]


def test_fractions_of_a_nanosecond_add_up(walk):
    write(inside_f(*[e for n in range(1, 801) for e in call_of_g(100 + 10 * n, 5)]), call=0.25)
    assert walk()[-1].tracer == 200


def test_costs_follow_the_last_known_pace(walk):
    paces = [(0, 0), (32, 0), (64, 0), (0, 0)]
    write(*[ORIGIN + call_of_g(2000 * n + 100) for n in range(4)], paces=paces, call=40)
    assert [seen.tracer for seen in walk()] == [20, 20, 40, 40]


def test_a_ring_has_its_own_pace(walk):
    first, second = ORIGIN + call_of_g(100), call_of_g(2000)
    write(first, ring=forge.ring(first + second, tail=4, pace=(96, 0)), call=40)
    assert [seen.tracer for seen in walk()] == [20, 60]


def test_an_overestimate_does_not_eat_a_later_call(walk):
    write(inside_f(overhead("ticks", 10**6), *call_of_g(200, 5000)), call=0)
    assert [(seen.self, seen.self_tracer) for seen in walk("-n")] == [(4700, 300), (4900, 100)]


def test_a_sample_pays_for_the_calls_since_the_last(walk):
    timeless = call_of_g(100, 0) * 100
    write(inside_f(*timeless, *call_of_g(1100, 1500)), period=1000, call=40)
    last, outer = walk()[-2:]
    assert (last.tracer, outer.tracer) == (1500, 1000 + 1500 + 540)


@pytest.mark.parametrize("options", [["-N", "g"], ["-D", "1"], ["-t", "2000"]])
def test_calls_that_a_filter_hides_still_cost(walk, options):
    write(inside_f(*call_of_g(1000), *call_of_g(3000)), call=40)
    assert walk("-n", *options) == [("f", 0, 10100, 9900, 9900, 100, 100)]


def test_a_range_takes_its_share_of_an_interval(walk):
    write(inside_f(overhead("ticks", 5000)), call=0)
    assert walk("-n", "-f", "2000", "-u", "3000") == [("f", 0, 3000, 500, 500, 500, 500)]


def test_a_slow_path_lies_between_the_events_around_it(walk):
    early, late = forge.slow_path(900, START + 1500), forge.slow_path(900, START + 2400)
    write(inside_f(at(1000, CALL, G), *early, *late, at(2000, RETURN)), call=0)
    assert [seen[:4] for seen in walk()] == [
        ("<tracer>", 2, 1000, 500),
        ("<tracer>", 2, 1500, 500),
        ("g", 1, 2000, 1000),
        ("f", 0, 10100, 10000),
    ]
    assert [seen.name for seen in walk("-N", "g")] == ["f"]


@pytest.mark.parametrize("weight", [3.7, 90, -5, 2**31 / 1000 - 1])
@pytest.mark.parametrize("options", [[], ["-F", "g"], ["-t", "50"], ["-f", "999", "-u", "30001"]])
def test_net_self_times_add_up_whatever_the_costs(walk, weight, options):
    choices, events, depth, now = random.Random(1), [], 0, 0
    for _ in range(3000):
        now += choices.choice([0, 1, 20, 100])
        opens = not depth or choices.random() < 0.5
        events.append(at(now, CALL, choices.randint(1, 4)) if opens else at(now, RETURN))
        depth += 1 if opens else -1
        if choices.random() < 0.02:
            events.append(event(forge.OVERHEAD, choices.getrandbits(28)))
            events += forge.slow_path(2**56 - 1, START + now)
    write(events, paces=[(65535 if weight > 100 else 32, 9)], **dict.fromkeys(forge.COSTS, weight))
    net, recorded = ([s for s in walk(*n, *options) if s.name != "<tracer>"] for n in (["-n"], []))
    assert sum(s.self for s in net) == sum(s.duration for s in net if not s.depth)
    assert all(s.self <= s.duration <= now for s in net)
    assert [(s.duration + s.tracer, s.self + s.self_tracer) for s in net] == [
        (s.duration, s.self) for s in recorded
    ]
    assert any(s.tracer for s in net)
