"""Forged traces of record --waits, in which every time is exact. They are in milliseconds."""

import contextlib
import itertools

import forge
from forge import CALL, EPOCH, PID, RETURN, event, record

MS = 10**6
SYNC, SYNC_DATA, TASK, COSTS = 13, 14, 11, 10
CPU, TRACER, BEGIN, END, START_THREAD, START_PROCESS, BLOCK, WAKE, TAKE, DROP = range(1, 11)
ACQUIRE, RELEASE, SIGNAL, NOTIFY, PUT, GET, CLOSE, PAIR, YIELD = range(11, 20)
LOOP_BEGIN, LOOP_END, SCHEDULE, TIMER, READY, JOB_BEGIN, JOB_END, KILL, GATHER = range(20, 29)
GIL, LOCK, CONDITION, QUEUE, JOIN, CHILD, READ, WRITE, POLL, FILE, SLEEP = range(1, 12)
DONE, TIMED_OUT = 0, 1
PIPE, SOCKET = 4 | 1, 8 | 2


class Thread:
    """Each word takes 10 ns, so that what is written at one time keeps its order."""

    def __init__(self, story, number, now):
        self.story, self.number, self.now = story, number, now
        self.cpu = self.sleeps = self.epoch = 0
        self.words = []
        self.sync(CPU)
        self.sync(BEGIN, number - 1, number)

    def event(self, kind, operand=0):
        if self.now >> 32 != self.epoch:
            self.epoch = self.now >> 32
            self.words.append(event(EPOCH, 0, self.epoch))
        self.words.append(event(kind, operand, self.now % 2**32))
        self.work(10 / MS)

    def sync(self, kind, *objects, detail=0):
        self.words += [word << 8 | SYNC_DATA for word in objects]
        self.event(SYNC, detail << 8 | len(objects) << 6 | kind)

    def sample(self):
        self.sync(CPU, self.cpu, detail=self.sleeps)

    def work(self, time):
        self.now += round(time * MS)
        self.cpu += round(time * MS)

    @contextlib.contextmanager
    def inside(self, name):
        self.event(CALL, self.story.functions.setdefault(name, len(self.story.functions) + 1))
        yield
        self.event(RETURN)

    def call(self, name, time):
        with self.inside(name):
            self.work(time)

    def stop(self, until, sleeps=1):
        self.sample()
        self.sleeps += sleeps * (until * MS > self.now)
        self.now = max(self.now, round(until * MS))
        self.sample()

    def wait(self, cause, until, *objects, outcome=DONE, result=0):
        """It wakes a little after `until`, when the waker has surely done its part."""
        self.sync(BLOCK, *objects, detail=cause)
        self.stop(until and until + 0.01)
        self.sync(WAKE, result, detail=outcome)

    def take_gil(self, until=0):
        if until:
            self.sync(BLOCK, detail=GIL)
            self.stop(until + 0.01)
        self.sync(TAKE)

    @contextlib.contextmanager
    def holding(self, lock, since=0):
        if since:
            self.wait(LOCK, since, lock)
        self.sync(ACQUIRE, lock)
        yield
        self.sync(RELEASE, lock)

    def start(self):
        self.sync(START_THREAD, len(self.story.threads))
        self.story.threads.append(Thread(self.story, len(self.story.threads) + 1, self.now))
        return self.story.threads[-1]

    def end(self):
        self.sync(END, detail=self.number == 1)
        self.sample()

    def join(self, *threads):
        for thread in threads:
            thread.end()
            self.wait(JOIN, thread.now / MS, thread.number)


class Story:
    def __init__(self, cores=2, call_cost_ns=0, weights=None):
        """The first release stored `call_cost_ns`, and later ones store `weights`."""
        self.cores, self.call_cost_ns, self.weights = cores, call_cost_ns, weights
        self.functions = {}
        self.threads = []
        self.main = Thread(self, 1, 1000)
        self.threads.append(self.main)

    def header(self, *records):
        strings = ["9.9", forge.RUN, "app\0", "", "/work", "/work"]
        first = record(forge.TRACE, [1, 0, 0, 0, 0, 0, 0, 0, 1000 * self.cores], strings)
        costs = record(COSTS, [1000 * self.call_cost_ns] * 2 + [0, 1])
        costs = costs if self.weights is None else forge.weights(**self.weights)
        return first + record(forge.CLOCK, [10**9, 10**9]) + costs + b"".join(records)

    def names(self):
        named = [
            record(forge.FUNCTION, [number, 1], ["time", name.removeprefix("time."), ""])
            if name.startswith("time.")
            else forge.function(number, name)
            for name, number in self.functions.items()
        ]
        return [*named, record(forge.EXIT, [self.main.now])]

    def write(self):
        self.main.end()
        chunks = [forge.chunk(t.words, t.number, pace=forge.UNIT_PACE) for t in self.threads]
        end = record(forge.END, [PID, 0, self.main.now, sum(map(len, chunks)), len(chunks)])
        files = {"events": b"".join(chunks), "header": self.header(end)}
        files |= {"1.log": forge.log(*self.names()), "control": forge.control(1, len(chunks))}
        forge.write_trace(files)


def fork_and_join(**options):
    """`short` and `long` run side by side, between a `before` and an `after` of 100 ms."""
    story = Story(**options)
    story.main.call("before", 100)
    first, second = story.main.start(), story.main.start()
    first.call("short", 500)
    second.call("long", 800)
    with story.main.inside("finish"):
        story.main.join(first, second)
        story.main.call("after", 100)
    return story


def turns_at_gil():
    """`first` needs it for 100 ms and `second` for 300, and they take turns of 5 ms."""
    story = Story()
    threads = story.main.start(), story.main.start()
    with threads[0].inside("first"), threads[1].inside("second"):
        for turn, thread in zip(range(40), itertools.cycle(threads)):
            thread.take_gil(until=5 * turn + turn / 50)
            thread.work(5)
            thread.sync(DROP, 5 * MS)
        threads[1].take_gil()
        threads[1].work(200)
        threads[1].sync(DROP)
    story.main.join(*threads)
    return story


def turns_at_lock():
    """One thread comes at 10 ms and holds it for 400; another comes at 100, and holds it for 50."""
    story = Story()
    first, second = story.main.start(), story.main.start()
    first.call("prepare", 10)
    with first.inside("hog"), first.holding(64):
        first.work(400)
    second.call("dawdle", 100)
    with second.inside("victim"), second.holding(64, since=410):
        second.work(50)
    second.call("tail", 540)
    story.main.join(first, second)
    return story
