"""xtrace whatif, on forged traces whose right answers can be worked out by hand."""

import json
import os
import random
from pathlib import Path

import forge
import forged_waits as forged
import pytest
from forged_waits import MS, Story, fork_and_join, turns_at_gil, turns_at_lock
from harness import XTRACE, Trace, on_pythons, record, record_python, succeed, write, xtrace


def ask(*options):
    answer = json.loads(succeed(XTRACE, "whatif", "--format=json", *options).stdout)
    assert answer["complete"]
    gain = 100 * (1 - answer["predicted_ns"] / answer["baseline_ns"])
    assert answer["gain_percent"] == pytest.approx(gain, abs=0.001)
    return answer


def predicted(*speedups, options=()):
    answer = ask(*(f"--speedup={speedup}" for speedup in speedups), *options)
    return pytest.approx(answer["predicted_ns"] / MS, abs=2)


def warnings():
    return " ".join(ask()["warnings"])


def test_a_gain_ends_where_another_thread_becomes_the_longest():
    fork_and_join().write()
    answer = ask("--speedup=long=25")
    times = [answer[key] / MS for key in ("measured_ns", "baseline_ns", "predicted_ns")]
    assert times == pytest.approx([1000, 1000, 800], abs=1)
    assert (answer["speedups"], answer["warnings"]) == ([{"name": "long", "percent": 25}], [])
    assert predicted("long=100") == 700
    assert predicted("short=100") == 1000
    assert predicted("long=50%", "short=50", "after=12.5") == 587.5
    assert (
        predicted("[ls]*=50") == predicted("^(long|short)$=50", options=["--match=regex"]).expected
    )


def test_waiting_for_another_thread_is_not_made_faster():
    fork_and_join().write()
    assert predicted("finish=100") == 900


def test_cores_are_shared():
    fork_and_join().write()
    assert predicted(options=["--cores=1"]) == 1500
    assert predicted("short=50", options=["--cores=1"]) == 1250


def test_the_gil_is_a_resource():
    turns_at_gil().write()
    assert predicted("first=100") == 300
    assert predicted("second=90") == 131
    assert predicted(options=["--cores=8"]) == 402


def test_a_lock_goes_to_whoever_comes_first():
    turns_at_lock().write()
    assert predicted("hog=50") == 800
    assert predicted("dawdle=50") == 1000
    assert predicted("dawdle=100") == 590


with_costs = pytest.mark.parametrize(
    "costs", [{"call_cost_ns": 100000}, {"weights": {"call": 100000, "builtin": 100000}}]
)


@with_costs
def test_the_tracers_cost_is_taken_off_first(costs):
    story = Story(**costs)
    with story.main.inside("chatty"):
        for _ in range(1000):
            story.main.call("tiny", 0.2)
            story.main.work(0.2)
    story.main.call("quiet", 300)
    story.write()
    answer = ask("--speedup=chatty=100")
    times = [answer[f"{key}_ns"] / MS for key in ("measured", "tracer", "baseline", "predicted")]
    assert times == pytest.approx([700, 100, 600, 300], abs=1)


@with_costs
def test_the_tracers_own_work_and_waiting_are_taken_off_once(costs):
    story = Story(**costs)
    with story.main.inside("load"):
        story.main.work(80)
        story.main.stop(until=180)
        story.main.sync(forged.TRACER, 130 * MS)
        story.main.work(150)
    story.write()
    answer = ask()
    assert [answer["tracer_ns"] / MS, answer["baseline_ns"] / MS] == pytest.approx([30, 200], abs=1)


def test_whatif_takes_off_what_net_times_do():
    story = Story(weights={"call": 30000, "hidden_call": 1000, "sync": 2000})
    with story.main.inside("main"):
        for _ in range(100):
            story.main.words.append(forge.overhead("hidden_call", 200))
            story.main.work(1)
            story.main.sync(forged.ACQUIRE, 1)
            story.main.work(1)
            story.main.sync(forged.RELEASE, 1)
            story.main.call("leaf", 1)
    story.write()
    row = Trace().rows()["main"]
    assert row["total_ns"] - row["net_total_ns"] > 23 * MS
    assert ask()["baseline_ns"] == pytest.approx(row["net_total_ns"], abs=MS / 20)


@with_costs
def test_a_loop_with_a_deadline_is_no_shorter_untraced(costs):
    story = Story(**costs)
    for _ in range(1000):
        story.main.call("time.thread_time", 0.2)
    story.write()
    assert ask()["baseline_ns"] / MS == pytest.approx(200, abs=1)


def test_preemption_by_other_programs_is_left_out_and_told_of():
    story = Story()
    with story.main.inside("busy"):
        story.main.work(100)
        story.main.stop(300, sleeps=0)
    story.write()
    assert ask()["baseline_ns"] / MS == pytest.approx(100, abs=1)
    assert "other programs may have had the cores" in warnings()


def produce_and_consume(give, take):
    """Fifty items, which take 10 ms to make and 20 ms to use."""
    story = Story()
    producer, consumer = story.main.start(), story.main.start()
    for _ in range(50):
        producer.call("make", 10)
        give(producer)
    take(consumer)
    story.main.join(producer, consumer)
    story.write()


def test_a_consumer_cannot_overtake_its_producer():
    def take(thread):
        thread.wait(forged.QUEUE, 10, 64)
        for _ in range(50):
            thread.sync(forged.GET, 64)
            thread.call("use", 20)

    produce_and_consume(lambda thread: thread.sync(forged.PUT, 64), take)
    assert predicted("use=25") == 760
    assert predicted("use=90") == 502
    assert predicted("make=100") == 1000


def test_a_faster_reader_takes_a_pipes_lines_in_smaller_batches():
    def take(thread):
        for lines in (1, 2, 4, 8, 15, 20):
            thread.wait(forged.READ, 10 * (lines == 1), forged.PIPE, result=lines)
            thread.call("use", 20 * lines)
        thread.wait(forged.READ, 0, forged.PIPE)

    produce_and_consume(lambda thread: thread.wait(forged.WRITE, 0, forged.PIPE, result=1), take)
    assert predicted("use=50") == 510
    assert predicted("use=90") == 502


def test_a_pools_jobs_go_to_whichever_worker_is_free():
    story = Story()
    for _ in range(9):
        story.main.sync(forged.PUT, 64)
    first, second = story.main.start(), story.main.start()
    for worker, name, time in [(first, "large", 800), *[(second, "small", 100)] * 8]:
        worker.sync(forged.GET, 64)
        worker.call(name, time)
    story.main.join(first, second)
    story.write()
    assert predicted("large=75") == 500


def test_a_wait_that_is_tried_again_lasts_as_long_as_what_it_is_for():
    story = Story()
    worker = story.main.start()
    worker.call("work", 950)
    worker.sync(forged.PUT, 64)
    for tenth in range(1, 10):
        story.main.wait(forged.QUEUE, 100 * tenth, 64, outcome=forged.TIMED_OUT)
    story.main.wait(forged.QUEUE, 950, 64)
    story.main.sync(forged.GET, 64)
    story.main.join(worker)
    story.write()
    assert predicted("work=50") == 475


@pytest.mark.parametrize("work, expected", [(495, 252), (300, 500)])
def test_naps_are_polling_only_if_they_end_with_anothers_work(work, expected):
    story = Story()
    worker = story.main.start()
    worker.call("work", work)
    for nap in range(1, 51):
        story.main.wait(forged.SLEEP, 10 * nap)
    story.main.join(worker)
    story.write()
    assert predicted("work=50") == expected
    assert ("guesses that they are polling" in warnings()) == (expected < 500)


def test_an_event_loops_timers_count_from_when_they_are_set():
    """Two tasks work for 100 ms, sleep for 150, and work again."""
    story = Story()
    loop = story.main

    def job(handle, timer=0):
        loop.sync(forged.JOB_BEGIN, handle)
        loop.call("step", 100)
        if timer:
            loop.sync(forged.TIMER, timer, 150 * MS)
            loop.sync(forged.SCHEDULE, timer)
        loop.sync(forged.JOB_END)

    loop.sync(forged.SCHEDULE, 16)
    loop.sync(forged.SCHEDULE, 32)
    loop.sync(forged.LOOP_BEGIN)
    job(16, timer=48)
    job(32, timer=64)
    loop.wait(forged.POLL, 250, outcome=forged.TIMED_OUT)
    job(48)
    job(64)
    loop.sync(forged.LOOP_END)
    story.write()
    assert predicted("step=0") == 450
    assert predicted("step=90") == 180


def test_locks_that_deadlock_in_another_order_still_give_an_answer():
    story = Story()
    first, second = story.main.start(), story.main.start()
    second.call("late", 300)
    for thread, locks in [(first, (64, 128)), (second, (128, 64))]:
        with thread.holding(locks[0]):
            thread.work(100)
            with thread.holding(locks[1]):
                thread.work(100)
    story.main.join(first, second)
    story.write()
    assert predicted("late=100") == 300


def test_a_region_has_a_latency_and_a_throughput():
    story = Story()
    for _ in range(10):
        with story.main.inside("request"):
            story.main.call("query", 30)
            story.main.call("render", 10)
        story.main.call("log", 10)
    story.write()
    answer = ask("--region=request", "--speedup=query=50")
    assert (answer["region"], answer["count"]) == ("request", 10)
    assert [answer["baseline_ns"] / MS, answer["predicted_ns"] / MS] == pytest.approx(
        [40, 25], 0.01
    )
    rates = [answer["baseline_per_second"], answer["predicted_per_second"]]
    assert rates == pytest.approx([10 / 0.49, 10 / 0.34], 0.01)
    assert ask("--region=request", "--speedup=log=50")["gain_percent"] == pytest.approx(0, abs=0.01)
    assert "THROUGHPUT" in succeed(XTRACE, "whatif", "--region=request").stdout


def test_ranking_goes_by_gain_and_not_by_time():
    fork_and_join().write()
    rows = {row["name"]: row for row in ask()["functions"]}
    assert [*rows][0] == "long" and [*rows][-1] == "short"
    curve = {point["speedup_percent"]: point["gain_percent"] for point in rows["long"]["curve"]}
    assert curve == pytest.approx({10: 8, 25: 20, 50: 30, 75: 30, 100: 30}, abs=0.1)
    assert rows["short"]["cpu_ns"] > rows["after"]["cpu_ns"]
    assert len(ask("--top=2")["functions"]) == 2
    text = succeed(XTRACE, "whatif").stdout.split("\n")
    assert "A 8.0% 20.0% 30.0% 30.0% 30.0% 800.000 ms long".split() in map(str.split, text)
    assert any(line.startswith("  30% |") and line.endswith("A" * 30) for line in text)


@pytest.mark.parametrize(
    "cause, channel, words",
    [(forged.READ, forged.SOCKET, "outside the trace"), (forged.SLEEP, 0, "sleeps and timeouts")],
)
def test_time_that_no_thread_explains_is_told_of(cause, channel, words):
    story = Story()
    story.main.call("compute", 200)
    with story.main.inside("fetch"):
        story.main.wait(cause, 1000, channel, result=1)
    story.write()
    assert warnings().startswith("80% of the run") and words in warnings()
    assert words in succeed(XTRACE, "whatif", "--speedup=compute=50").stdout
    assert predicted("fetch=50") == 600


def test_a_loop_that_ends_on_anothers_cue_may_be_spinning():
    story = Story()
    worker = story.main.start()
    worker.call("work", 500)
    story.main.call("spin", 500.05)
    story.main.call("finish", 100)
    story.main.join(worker)
    story.write()
    assert warnings().startswith("spin may be spinning")


def test_names_stay_text():
    story = Story()
    story.main.call("a=b\x1b[31m\n", 10)
    story.write()
    assert predicted("a=b\x1b[31m\n=50") == 5
    for words in (["whatif"], ["waits"], ["waits", "--critical-path"]):
        text = succeed(XTRACE, *words).stdout
        assert "a=b" in text and "\x1b" not in text


@pytest.mark.parametrize(
    "option, message",
    [
        *[(f"--speedup={bad}", "percentage") for bad in "long long= =5 long=101 long=-1".split()],
        *[(f"--speedup=long={bad}", "percentage") for bad in ("nan", "5x")],
        ("--speedup=absent=5", "no function in xtrace.data matches 'absent'"),
        ("--region=absent", "no region or function named 'absent'"),
        ("--cores=99999999999", "--cores takes"),
    ],
)
def test_bad_questions_are_refused(option, message):
    fork_and_join().write()
    result = xtrace("whatif", option)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize("words", [["whatif"], ["waits"], ["report", "--sort=cpu"]])
def test_a_trace_without_waits_is_refused(words, python):
    record("--no-libcall", python, "-S", "-c", "pass")
    result = xtrace(*words)
    assert (result.returncode, result.stdout) == (2, "")
    assert "record it with --waits" in result.stderr


def test_a_damaged_trace_says_so():
    turns_at_lock().write()
    events = Path("xtrace.data/events")
    events.write_bytes(events.read_bytes()[:-20])
    result = succeed(XTRACE, "whatif", "--format=json")
    assert not json.loads(result.stdout)["complete"]
    assert "incomplete" in result.stderr


@pytest.mark.parametrize("seed", range(int(os.environ.get("XTRACE_SEEDS", "20"))))
def test_syncs_in_any_order_give_an_answer(seed):
    choices = random.Random(seed)
    story = Story()
    threads = [story.main, *(story.main.start() for _ in range(3))]
    kinds = choices.sample(range(forged.TRACER, 30), choices.randint(4, 16))
    for _ in range(600):
        thread, objects = choices.choice(threads), choices.choices([0, 1, 5, 6], k=2)
        if choices.random() < 0.25:
            until = thread.now / MS + choices.random()
            details = {"outcome": choices.choice([0, 0, 1, 2]), "result": choices.choice([0, 5])}
            thread.wait(choices.randint(1, 16), until, *objects, **details)
        else:
            thread.sync(choices.choice(kinds), *objects, detail=choices.choice([0, 0, 0, 1]))
        if choices.random() < 0.2:
            thread.event(forged.TASK, choices.randint(1, 3))
            thread.call(choices.choice("fg"), choices.random())
    story.write()
    for options in ([], ["--region=f"]):
        answer = json.loads(succeed(XTRACE, "whatif", "--format=json", *options).stdout)
        assert answer["baseline_ns"] <= answer["measured_ns"]
    answer = json.loads(succeed(XTRACE, "waits", "--critical-path", "--format=json").stdout)
    assert sum(step["total_ns"] for step in answer["critical_path"]) == answer["critical_path_ns"]
    assert all(0 <= row["running_ns"] <= row["total_ns"] for row in answer["threads"])
    succeed(XTRACE, "replay")


CHILD = """
    import time
    def spin():
        start = time.thread_time()
        while time.thread_time() - start < 0.2: sum(range(20000))
    spin()
    """


@on_pythons("3.8", "system", "3.15")
def test_a_child_that_is_run_with_a_timeout_is_followed(python):
    """Python then looks at the child between sleeps, or from 3.15 polls a descriptor for it."""
    write("child.py", CHILD)
    source = (
        "import subprocess, sys; subprocess.run([sys.executable, '-S', 'child.py'], timeout=99)"
    )
    record_python(python, source, "--waits")
    answer = ask("--speedup=spin=100")
    assert answer["baseline_ns"] - answer["predicted_ns"] > 150 * MS
    assert "sleeps" not in " ".join(answer["warnings"])


def test_one_long_sleep_between_looks_at_a_child_keeps_its_length(python):
    write("child.py", CHILD.replace("0.2", "0.05"))
    source = """
        import subprocess, sys, time
        child = subprocess.Popen([sys.executable, "-S", "child.py"])
        child.poll()
        time.sleep(0.6)
        child.wait()
        """
    record_python(python, source, "--waits")
    assert ask("--speedup=spin=100")["predicted_ns"] >= 600 * MS
    assert "sleeps" in warnings()


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["-t", "10us"], "-t"),
        (["-Ntiny"], "-N"),
        (["--depth=2", "--filter", "parse"], "-F -D"),
        (["--no-switches"], None),
    ],
)
def test_a_trace_that_was_filtered_as_it_was_recorded_gives_a_warning(python, options, named):
    source = """
        def tiny(): pass
        def parse():
            for _ in range(1000): tiny()
        parse()
        """
    record_python(python, source, "--waits", *options)
    told = [warning.split(",")[0] for warning in ask()["warnings"] if "recorded with" in warning]
    assert told == ([f"the trace was recorded with {named}"] if named else [])
