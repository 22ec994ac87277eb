"""A trace that is read in parts, on any number of cores, gives exactly what one walk gives."""

import collections
import random

import forge
import pytest
from forge import ABANDON, CALL, INHERIT, RAISE, RESUME, RETURN, SUSPEND, event
from harness import record_python, succeed
from stories import BUILTIN, NATIVE, PYTHON, REGION

FUNCTIONS = [
    *[("__main__", name, PYTHON, "/work/app.py") for name in "abcd"],
    ("lib", "helper", PYTHON, "/elsewhere/lib.py"),
    ("runner", "run", PYTHON, "/elsewhere/runner.py"),
    ("importlib._bootstrap", "_load", PYTHON, "<frozen importlib._bootstrap>"),
    ("builtins", "len", BUILTIN, ""),
    ("libm", "sin", NATIVE, ""),
    ("", "phase", REGION, ""),
]
RUNNER, LEN, PHASE = 6, 8, 10
CHUNK = 50
Parts = collections.namedtuple("Parts", "read merged percent")


@pytest.fixture(scope="module")
def compare(build_reader):
    """Returns the figures, and what became of the parts when they were smallest."""
    program = build_reader("sums")

    def figures_and_parts(*options, sizes=(1, 700)):
        *whole, _ = succeed(program, "-c1", *options).stdout.splitlines()
        for cores, words in zip((2, 7), reversed(sizes)):
            *lines, last = succeed(
                program, f"-c{cores}", f"-w{words}", *options
            ).stdout.splitlines()
            assert lines == whole
        return whole, Parts(*map(int, last.split()))

    return figures_and_parts


def wander(seed, count=6000, stack=(), period=0, start=2**32 - 100000):
    """A thread's words: calls that go up and down at random, and all that may come between."""
    choices, now, depth = random.Random(seed), start, len(stack)
    words, epoch = [event(forge.EPOCH, 0, now >> 32)], now >> 32
    words += [event(INHERIT, function, now % 2**32) for function in stack]
    for number in range(count):
        now += choices.choice([0, 3, 10, 40, 150]) if choices.random() < 0.995 else 3000
        time = now - now % period if period else now
        if time >> 32 > epoch:
            epoch = time >> 32
            words.append(event(forge.EPOCH, 0, epoch))
        clock = time % 2**32
        if depth <= len(stack) or choices.random() < (0.5 if depth < 25 else 0.3):
            function = PHASE if count // 2 < number < count // 2 + 9 else choices.randint(1, 9)
            words.append(event(choices.choice([CALL] * 5 + [RESUME]), function, clock))
            depth += 1
        else:
            ending = choices.choices([RETURN, SUSPEND, RAISE, ABANDON], [90, 6, 3, 1])[0]
            words.append(event(ending, 0, clock))
            depth -= 1
        if choices.random() < 0.03:
            asides = [forge.overhead("hidden_call", 9)], forge.slow_path(30, clock)
            words += choices.choice([*asides, forge.mark("over two words", clock)])
    return words


def write(*threads, spoil=lambda chunks: chunks, records=(), size=CHUNK):
    events = b"".join(
        b"".join(spoil(forge.chunks(words, size, thread, pace=lambda n: (32 + n % 5, 40))))
        for thread, words in enumerate(threads, 1)
    )
    names = [
        forge.record(forge.FUNCTION, [number, kind], [module, name, file])
        for number, (module, name, kind, file) in enumerate(FUNCTIONS, 1)
    ]
    weights = forge.weights(call=21.3, resume=30, builtin=9.9, native=5, raised=7, hidden_call=2)
    forge.write_trace(
        {
            "header": forge.header(weights, *records),
            "events": events,
            "control": forge.control(threads=len(threads)),
            "1.log": forge.log(*names, forge.record(forge.EXIT, [1])),
        }
    )


FILTERS = ["", "-n", "-n -F b", "-N c -H a", "-n -D 4", "-n -o", "-t 500", "-n -t 20000"]
FILTERS += ["-n -f 60001 -u 200003", "-t 3000 -f 9000 -u 150000", "-n -r phase", "-r phase -t 9"]
FILTERS += ["-g module", "-n -g thread", "-g process"]


@pytest.mark.parametrize("options", FILTERS)
def test_parts_of_threads_under_every_filter(compare, options):
    write(wander(1), wander(2, count=30), wander(3, count=10), wander(4))
    figures, parts = compare(*options.split())
    assert figures[0] != "all 0 0"
    assert parts.merged > 0.9 * parts.read > 1


@pytest.mark.parametrize("tick", [0.4077, 1, 3])
def test_the_fast_paths_give_what_the_general_one_does(build_reader, tick):
    """Whether a frame has ended in a fast path depends on where the cuts are."""
    program = build_reader("events")
    write(wander(11), records=[forge.record(forge.CLOCK, [10**9, round(tick * 10**9)])], size=999)
    for options in [], ["-D", "3"], ["-o"], ["-f", "30000", "-u", "90001"]:
        fast, general = (succeed(program, "-n", *p, *options).stdout for p in ([], ["-p"]))
        assert fast == general != ""
    everything = succeed(program, "-p").stdout.splitlines()
    long = [line.split() for line in succeed(program, "-t", "2000").stdout.splitlines()]
    expected = [fields for fields in map(str.split, everything) if int(fields[3]) >= 2000]
    assert [f[:4] + f[5:6] for f in long if int(f[3]) >= 2000] == [f[:4] + f[5:6] for f in expected]


def test_progress_goes_on_to_the_end(compare):
    write(wander(1), wander(2))
    assert compare()[1].percent >= 90


def test_a_sampled_clock(compare):
    write(wander(5, period=1024), records=[forge.record(forge.SAMPLING, [1024])])
    _, parts = compare("-n")
    assert parts.merged > 0.9 * parts.read > 50


def test_a_debt_that_is_older_than_the_warm_up(compare):
    stuck = [event(CALL, 1, 1000), forge.overhead("ticks", 90)]
    stuck += [event(CALL, 2, 1000), event(RETURN, 0, 1000)] * 2000 + [event(RETURN, 0, 9000)]
    write(stuck)
    _, parts = compare("-n")
    assert 0 < parts.merged < parts.read


def test_inherited_frames_that_end_late(compare):
    words = wander(6, stack=[1, 2], start=1000)
    write(words + [event(RETURN, 0, 10**6 + 100 * n) for n in range(40)])
    figures, _ = compare("-n")
    assert "gap: some events of thread 100 are damaged or missing" in figures


def test_a_harness_that_was_found_on_the_stack(compare):
    write(wander(7, stack=[LEN, RUNNER]), records=[forge.record(forge.HARNESS, [], ["runner.*"])])
    figures, parts = compare("-n")
    assert not any(line.startswith("runner.run") for line in figures)
    assert parts.merged > 0.9 * parts.read > 50


def flip(chunk):
    return chunk[:-1] + bytes([chunk[-1] ^ 1])


@pytest.mark.parametrize("options", ["-n", "-t 900", "-u 100000"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda chunks: chunks[:20] + chunks[21:50] + chunks[70:],
        lambda chunks: [flip(c) if n in (0, 14, 15, 30) else c for n, c in enumerate(chunks)],
        lambda chunks: chunks[9:-3],
    ],
    ids=["lost", "damaged", "cut"],
)
def test_damage_is_told_of_once(compare, spoil, options):
    write(wander(8), spoil=spoil)
    figures, _ = compare(*options.split())
    assert figures.count("gap: some events of thread 100 are damaged or missing") == 1


def test_a_stack_too_deep_to_be_repeated(compare):
    calls = [event(CALL, 1 + n % 2, 1000 + 50 * n) for n in range(6000)]
    write(calls + [event(RETURN, 0, 10**6 + 50 * n) for n in range(6000)], size=500)
    figures, parts = compare("-n")
    assert figures[1].startswith("a 3000 0 ")
    assert parts.merged == parts.read > 10


def test_parts_that_grow_too_large_are_read_into_the_whole(compare):
    def dive(start):
        calls = [event(CALL, 1, start + n) for n in range(100300)]
        return calls + [event(RETURN, 0, start + 200000)] * len(calls)

    write(wander(12, start=1000) + dive(10**6), wander(13, count=9), dive(1000), size=2000)
    for sizes in (1, 3000), (205000, 205000):
        figures, parts = compare("-n", "-F", "a", sizes=sizes)
        assert int(next(line for line in figures if line.startswith("a ")).split()[1]) > 200600
        assert parts.merged < parts.read


def test_chunks_that_repeat_another_stack(compare):
    other = forge.chunks(wander(10), CHUNK)
    write(wander(9), spoil=lambda chunks: chunks[:40] + other[40:])
    _, parts = compare("-n")
    assert parts.merged < parts.read


@pytest.mark.parametrize("recording", [[], ["--waits"], ["-t", "3us"]])
def test_a_recording_with_threads_and_tasks(compare, python, recording):
    source = """
        import asyncio, threading, time
        def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
        async def work():
            for _ in range(20):
                fib(15), time.sleep(0.0002)
                await asyncio.sleep(0)
        async def main(): await asyncio.gather(work(), work())
        thread = threading.Thread(target=asyncio.run, args=[main()])
        thread.start()
        asyncio.run(main())
        thread.join()
        """
    record_python(python, source, *recording)
    for options in ["-n"], ["-n", "-g", "task"], ["-F", "work", "-g", "kind"]:
        figures, parts = compare(*options, sizes=(1, 70000))
        assert len(figures) > 10
        assert parts.merged >= 2
