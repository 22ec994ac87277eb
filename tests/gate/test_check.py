"""xtrace check: what it judges, its rules, its files and its statuses."""

import json
import os
import re
from pathlib import Path

import forge
import pytest
from harness import BUILD, ROOT, XTRACE, build, record, record_default, succeed, write, xtrace

SAMPLES = ROOT / "tests/samples"


def check(*words, **options):
    result = xtrace("check", "--format=json", *words, **options)
    assert result.returncode in (0, 1), result.stderr
    verdict = json.loads(result.stdout)
    assert result.returncode == (verdict["result"] == "failed") == bool(verdict["failures"])
    return verdict


def failures(*words, **options):
    found = check(*words, **options)["failures"]
    return [(f["caller"], f["function"], f["before"], f["after"]) for f in found]


def refusal(*words):
    result = xtrace("check", *words)
    assert (result.returncode, result.stdout) == (2, "")
    return result.stderr


def forge_calls(edges, directory="xtrace.data"):
    """A trace with so many calls for each path such as "main f", whose callers run once."""
    names = sorted({name for path in edges for name in path.split()})
    numbers = {name: number for number, name in enumerate(names, 1)}
    events, stack = [], []
    for path, count in sorted(edges.items()):
        *callers, callee = [numbers[name] for name in path.split()]
        while stack != callers[: len(stack)]:
            events.append(forge.event(forge.RETURN, 0, 1))
            stack.pop()
        events += [forge.event(forge.CALL, caller, 1) for caller in callers[len(stack) :]]
        events += [forge.event(forge.CALL, callee, 1), forge.event(forge.RETURN, 0, 1)] * count
        stack = callers
    events += [forge.event(forge.RETURN, 0, 1)] * len(stack)
    functions = [forge.function(number, name) for name, number in numbers.items()]
    log = forge.log(*functions, forge.record(forge.EXIT, [1]))
    forge.write_trace({"events": forge.chunk(events), "1.log": log}, directory)


def judge(before, after, *words):
    forge_calls(before)
    assert check("--update", "base")["result"] == "updated"
    forge_calls(after)
    return failures("base", *words)


@pytest.mark.parametrize(
    "before, after, words, expected",
    [
        ({"m f": 100}, {"m f": 123}, [], []),
        ({"m f": 100}, {"m f": 124}, [], [("m", "f", 100, 124)]),
        ({"m f": 100}, {"m g": 1}, [], []),
        # A busy caller does not hide another's rise, but calls may move.
        ({"a f": 900, "b f": 1}, {"a f": 900, "b f": 20}, [], [("b", "f", 1, 20)]),
        ({"a f": 900, "b f": 1}, {"a f": 1, "b f": 900}, [], []),
        ({"m f": 50}, {"m new f": 50}, [], []),
        ({"m f": 1}, {"m new f": 50}, [], [("new", "f", 0, 50)]),
        ({"a f": 1, "b f": 1}, {"a f": 4, "b f": 5}, [], [("b", "f", 2, 9)]),
        # A new function may run 1000 times in any program.
        ({"m f": 1}, {"m f": 1, "m new": 1000}, [], []),
        ({"m f": 1}, {"m f": 1, "m new": 1001}, [], [("m", "new", 0, 1001)]),
        ({"m f": 1}, {"m f": 1, "m new": 9}, ["--tolerance=new 5"], [("m", "new", 0, 9)]),
        ({"m f": 10}, {"m f": 11}, ["--tolerance=0"], [("m", "f", 10, 11)]),
        ({"m f": 10}, {"m f": 21}, ["--tolerance=100%+1"], []),
        (
            {"m f": 10},
            {"m f": 21},
            ["--tolerance=* 500%", "--tolerance=f 10"],
            [("m", "f", 10, 21)],
        ),
        ({"m f": 9}, {"m f": 9}, ["--exact"], []),
        ({"m f": 9}, {"m f": 8}, ["--exact"], [("m", "f", 9, 8)]),
        ({"m f": 9}, {"m f": 8}, ["--exact", "--tolerance=f 1"], []),
        ({"m f": 2}, {"m g": 1}, ["--exact"], [("m", "f", 2, 0), ("m", "g", 0, 1)]),
        # The baseline is older than the rule.
        ({"m poll f g": 5}, {"m poll f g": 99}, ["--exact", "--ignore=poll"], []),
        ({"m poll f": 5, "m f": 1}, {"m f": 9}, ["--ignore=poll"], [("m", "f", 1, 9)]),
        ({"m A.__eq__": 300}, {"m A.__eq__": 2000}, ["--exact"], []),
        ({"m A.__eq__": 300}, {"m A.__eq__": 3000}, [], [("m", "A.__eq__", 1024, 3000)]),
    ],
    ids=str,
)
def test_judging(before, after, words, expected):
    assert judge(before, after, *words) == expected


SHOP = """
    import json, sys
    def query(): json.dumps(1)
    def checkout(items):
        for _ in range(items): query()
    def main():
        for items in sys.argv[1:]: checkout(int(items))
        print("done")
    main()
    """


@pytest.fixture
def shop(python):
    return ["--", python, write("shop.py", SHOP)]


def test_a_baseline_and_a_failure_in_each_format(shop, python):
    updated = succeed(XTRACE, "check", "--update", "base", *shop, "1")
    assert updated.stdout == "done\nupdated base: 6 calls of 6 functions\n"
    assert Path("base").read_text().split("\n") == [
        "xtrace baseline 2",
        f"python {'.'.join(map(str, python.version))}",
        "",
        "-> <module:__main__> 1",
        "<module:__main__> -> main 1",
        "checkout -> query 1",
        "main -> checkout 1",
        "main -> print 1 library",
        "query -> json.dumps 1 library",
        "",
    ]
    result = xtrace("check", "base", "--format=markdown", "-o", "out.md", *shop, "9")
    message = (
        "query (shop.py:2) is called 9 times by checkout (shop.py:3) at shop.py:4; "
        "the baseline has 1, and the limit is 4; that adds the work of 56 calls"
    )
    assert result.returncode == 1
    assert result.stdout.split("\n") == [
        "done",
        f"calls: {message}",
        "    <module:__main__> > main > checkout > query",
        "    with it: json.dumps by query, from 1 to 9",
        "failed: 1 failure",
        "",
    ]
    row = (
        "| calls | `query` at `shop.py:2` | `checkout` at `shop.py:3` (calling at `shop.py:4`) "
        "| 1 | 9 | 4 | `<module:"
    )
    assert row in Path("out.md").read_text()
    assert check("base", *shop, "9")["failures"][0] == {
        **{"rule": "calls", "message": message, "function": "query", "file": "shop.py", "line": 2},
        **{"caller": "checkout", "caller_file": "shop.py", "caller_line": 3, "under": None},
        **{"before": 1, "after": 9, "limit": 4},
        "path": ["<module:__main__>", "main", "checkout", "query"],
        **{"call_file": "shop.py", "call_line": 4, "weight": 56, "test": None, "upgrade": None},
        **{"external": None, "external_calls": None},
        "consequences": [{"function": "json.dumps", "caller": "query", "before": 1, "after": 9}],
    }
    assert (
        "\n... and 1 more; --top shows them\n"
        in xtrace("check", "base", "--exact", "--top=1").stdout
    )


def test_libraries_are_judged_inside_only_on_request(python):
    def run(words, size):
        code = f"import copy; copy.deepcopy([0] * {size})"
        return failures(*words, "--no-libcall", f"--python={python}", "-c", code)

    for words in (["own"], ["all", "--all-code"]):
        run(["--update", *words], 1)
    assert run(["own"], 50) == []
    assert run(["all"], 50)[0] == ("copy._deepcopy_list", "copy.deepcopy", 1, 50)
    assert "own was made without --all-code" in refusal("own", "--all-code")


def test_a_budget_is_for_each_call_of_its_scope(shop):
    record(*shop, *"3 3 5 3".split())
    assert failures("--budget=query 5 under checkout", "--budget=query 14") == []
    (failure,) = check("--budget", "query at most 3 calls under checkout")["failures"]
    assert failure["message"] == (
        "query (shop.py:2) is called by checkout (shop.py:3); "
        "'query' has 5 calls in one call of checkout, and the budget is 3"
    )
    assert (failure["rule"], failure["under"], failure["limit"]) == ("budget", "checkout", 3)
    assert failures("--budget=query 13") == [("checkout", "query", None, 14)]
    assert failures("--forbid=JSONEncoder.encode under main", "--ignore=*") == [
        ("json.dumps", "json.encoder.JSONEncoder.encode", None, 14)
    ]
    verdict = check("--forbid=print under checkout", "--forbid=umps", "--budget=quary 1")
    assert verdict["result"] == "passed"
    assert verdict["notes"] == [
        "no function matches 'quary', so its rule has no effect",
        "no function matches 'umps' in the trace, so its rule forbids nothing here",
    ]


def test_a_budget_follows_a_generator_through_its_resumes(python):
    source = """
        def query(): pass
        def pages(count):
            for _ in range(count): yield query()
        def alone(): list(pages(2)); list(pages(6))
        def together(): list(zip(pages(3), pages(3), pages(3), strict=True))
        def nested(depth): query(); depth and nested(depth - 1)
        alone(); together(); nested(3)
        """
    record_default(python, source)
    assert failures("--budget=query 3 under pages", "-F", "alone") == [("pages", "query", None, 6)]
    assert failures("--budget=query 3 under pages", "-F", "together") == []
    assert failures("--budget=query 2 under pages", "-F", "together")[0][3] == 3
    assert failures("--budget=query 3 under nested")[0][3] == 4


def test_a_budget_tells_tasks_apart(python):
    source = """
        import asyncio
        async def query(): await asyncio.sleep(0)
        async def checkout(items):
            for _ in range(items): await query()
        async def main(): await asyncio.gather(*map(checkout, [1, 1, 7, 1, 1]))
        asyncio.run(main())
        """
    record_default(python, source)
    assert failures("--budget=query 3 under checkout") == [("checkout", "query", None, 7)]


def test_a_region_of_a_live_trace(python):
    write("lazy.py", "sorted([])")
    source = f"""
        import os, subprocess, xtrace
        def query(): pass
        def check(*words):
            words = [{str(XTRACE)!r}, "check", *words]
            env = dict(os.environ, XTRACE_RUN="")
            print(subprocess.run(words, env=env, capture_output=True).returncode, end=" ")
        def test(name, count):
            with xtrace.region(name):
                import lazy
                for _ in range(count): query()
        with xtrace.record():
            test("few", 2), test("many", 20), test("same", 2)
            check("--during=few", "--update", "base")
            check("--during=many", "base")
            check("--during=same", "base", "--exact")
            check("--during=many", "--budget=query 19 under many")
            check("--during=absent", "base")
            check("base")
        """
    result = succeed(python, write("a.py", source), env={"PYTHONPATH": str(BUILD / "python")})
    assert result.stdout == "0 1 0 1 2 2 "
    assert Path("base").read_text().endswith("\n\ntest -> query 2\n")


def test_a_failing_command_fails_the_check_and_stores_nothing(shop):
    (failure,) = check("--update", "base", *shop, "x")["failures"]
    assert (failure["rule"], failure["message"]) == ("command", "the command exited with status 1")
    assert not Path("base").exists()
    assert "exited with status 1" in check("--update", "base")["notes"][0]
    killed = check("base", "--", "sh", "-c", "kill -9 $$")["failures"]
    assert killed[0]["message"] == "the command was killed by signal 9"
    assert "cannot run no-such-command" in refusal("base", "--", "no-such-command")


def test_what_cannot_be_judged(shop, python):
    check("--update", "base", *shop, "1")
    assert "the trace is empty" in refusal("base", "--", "true")
    record("--no-libcall", "-D", "9", *shop)
    assert "base has none, and xtrace.data has --depth=9 --no-libcall" in refusal("base")
    record("--project=.", "--clock=monotonic", "--max-size=1G", "--match=glob", *shop, "1")
    assert failures("base", "--exact", "--own-code") == []
    assert "no call passed the filters" in refusal("base", "-F", "absent")
    assert "no call is left of the project" in refusal("base", "--ignore=*")
    Path("xtrace.data/events").write_bytes(b"")
    assert "the trace in xtrace.data is incomplete" in refusal("base")
    assert "incomplete" in refusal("--update", "other") and not Path("other").exists()


def test_a_filter_is_the_same_when_recording_and_reading(shop):
    record("-N", "it's a *", "-Nquery", *shop, "1")
    check("--update", "base")
    assert '\noptions "--notrace=it\'s a *" --notrace=query\n' in Path("base").read_text()
    assert failures("base", "--notrace=query", "-N", "it's a *", *shop, "9") == []
    record(*shop, "9")
    assert failures("base", "--notrace=query", "-N", "it's a *") == []


def test_a_requested_gap_is_judged():
    forge_calls({"m f": 1})
    gap = forge.record(forge.GAP, [0, 0, 1], ["asked for"])
    forge.path_of("header").write_bytes(forge.header(gap))
    verdict = check("--budget=f 1")
    assert (verdict["result"], verdict["gaps"][0]["requested"]) == ("passed", True)


def test_repeated_runs_find_what_varies(python):
    source = """
        import os, signal
        def poll(): pass
        def work(): pass
        with open("runs", "a+") as file:
            file.write(f"{signal.getsignal(signal.SIGXFSZ)} {os.environ['PYTHONHASHSEED']}\\n")
            for _ in range(file.tell() * 10): poll()
        work()
        """
    command = ["--", python, write("a.py", source)]
    (note,) = check("--update", "base", "--runs=2", *command)["notes"]
    assert note.startswith("the calls of poll by <module:__main__> differ between runs")
    assert "-> poll varies\n" in Path("base").read_text()
    assert failures("base", "--exact", *command, env={"PYTHONHASHSEED": "7"}) == []
    assert [line[-1] for line in Path("runs").read_text().splitlines()] == ["0", "0", "7"]


def test_each_run_starts_as_the_first_did():
    app = build("app.c", "int main(void) {}", "-pg")
    script = f"{app}; echo $(grep SigIgn /proc/self/status) $(ulimit -n) >>log"
    check("--budget=main 1", "--runs=2", "--", "sh", "-c", script)
    first, second = Path("log").read_text().splitlines()
    assert first == second


NAP = "#include <unistd.h>\nvoid nap(void) { usleep(20000); }\nint main(void) { nap(); }"


def test_time_gates():
    """The baseline's times are set far from any that the program can take."""
    words = ["base", "--time=nap", "--runs=3", "--", build("app.c", NAP, "-pg")]
    check("--update", "base", *words[3:])
    assert "base has no times for 'nap'" in refusal(*words)
    check("--update", *words)
    counts, times = Path("base").read_text().split("\ntime nap ")
    assert re.fullmatch(r"([\d.]+m?s[ \n]){3}", times)

    def verdict(times, *rule):
        write("base", f"{counts}\ntime nap {times}\n")
        return check(*words[:2], *rule, *words[2:])

    assert verdict("1h 1h 1h")["result"] == "passed"
    assert verdict("1ns 1ns 1h")["result"] == "passed"
    assert verdict("1ns 1ns 1ns", "--time=nap 1h")["result"] == "passed"

    # On a busy machine, the noise of one set of runs can excuse even this.
    failure = next(f for _ in range(50) for f in verdict("1us 2us 3us")["failures"])
    assert (failure["rule"], failure["function"], failure["caller"]) == ("time", "nap", "main")
    assert failure["before"] == 2000 < failure["limit"] < failure["after"] >= 19e6


@pytest.mark.parametrize("times, other", [("net", "recorded"), ("recorded", "net")])
def test_a_baseline_remembers_which_times_it_has(times, other):
    words = ["base", "--time=nap 1h", "--runs=3", "--", build("app.c", NAP, "-pg")]
    assert check("--update", f"--times={times}", *words)["times"] == times
    assert ("\nnet-times\n" in Path("base").read_text()) == (times == "net")
    assert check(*words)["times"] == times
    assert f"base has {times} times" in refusal(f"--times={other}", *words)
    assert check("--update", *words)["times"] == "recorded"


def test_a_time_rule_notes_a_clock_that_only_one_side_has():
    words = ["base", "--time=nap 1h", "--runs=3", "--", build("app.c", NAP, "-pg")]
    check("--update", "--clock=sampled", *words)
    assert "\nsampled-clock\n" in Path("base").read_text()
    assert any("only base has --clock sampled" in note for note in check(*words)["notes"])


HOSTILE = [
    *["a b", "->", "#x", '"q"', "'", "back\\slash \\x41", "new\nline", "\r", "\x1b[31m", "time"],
    *["\u00a0", "\ufeffx", "é\u202e", "`|\\|`", "<b>@me #1 [x](y)", "library", " ", "varies"],
]


def test_hostile_names_survive_a_baseline_and_stay_text(python):
    source = f"""
        import sys
        def call(inner): inner and inner(None)
        def named(name):
            return type(call)(call.__code__.replace(co_name=name, co_qualname=name), globals())
        for name in {HOSTILE!r}:
            for _ in range(int(sys.argv[1])): named(name)(named(name))
        """
    command = ["--no-libcall", "--", python, write("a.py", source)]
    check("--update", "base", *command, "1")
    assert all(
        line.isprintable() for line in re.split("[\n\u00a0\ufeff]", Path("base").read_text())
    )
    assert failures("base", "--exact") == []
    found = failures("base", "--exact", *command, "9")
    assert sorted(name for caller, name, *_ in found if caller == name) == sorted(HOSTILE)
    assert failures('--forbid="new\\x0aline"', "--forbid='a b'")[0][3] == 18

    for words in (["check", "--exact", "base"], ["diff", "base"]):
        assert "\x1b" not in xtrace(*words, "--top=99").stdout
        markdown = xtrace(*words, "--top=99", "--format=markdown").stdout
        assert "`\\x60\\|\\\\x7c\\x60`" in markdown
        outside = re.sub(r"`[^`\n]+`", "", markdown)
        assert re.fullmatch(r"[\w\s|:→#()+-]*", outside) and "me" not in outside


def test_the_stored_sample_still_reads_and_an_update_migrates_it():
    sample, trace = SAMPLES / "baseline-1", SAMPLES / "format-1"
    assert failures("-d", trace, sample, "--exact") == []
    check("-d", trace, "--update", write("base", sample.read_text()))
    assert Path("base").read_text() == sample.read_text().replace(" 1\n", " 2\nformer-names\n", 1)


RULES = "# the shop\ntolerance f 100%\nbudget g 2 under m  # why\nignore h\n"


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text.rstrip("\n"),
        lambda text: "\n\n" + text.replace("\n", "\n \n"),
        lambda text: " " + text.replace(" ", " \t\u00a0").replace("\n", "  \n\t"),
    ],
)
def test_files_read_the_same_however_they_were_saved(change):
    judge({"m f": 10, "m g": 3, "m h": 1}, {"m f": 20, "m g": 9, "m h": 50})
    Path("rules").write_bytes(change(RULES).encode())
    Path("base").write_bytes(change(Path("base").read_text()).encode())
    assert failures("base", "--rules=rules") == [("m", "g", None, 9), ("m", "g", 3, 9)]
    assert check("--update", "base")["result"] == "updated"


HEAD = "xtrace baseline 1\r\n\r\n"


@pytest.mark.parametrize(
    "name, text, message",
    [
        ("rules", "\r\n# x\r\nbugdet f 1", "rules:3: unknown rule 'bugdet'"),
        ("rules", "budget f three", "rules:1: expected budget PATTERN CALLS [under PATTERN]"),
        ("rules", "budget f 3 under", "rules:1: expected budget"),
        ("rules", "budget f -1", "rules:1: expected budget"),
        ("rules", "forbid f g", "rules:1: expected forbid"),
        ("rules", "\rtolerance 1,5%", "rules:2: '1,5%' is not a tolerance"),
        ("rules", "tolerance f", "rules:1: 'f' is not a tolerance"),
        ("rules", "time f 5", "rules:1: '5' is not a tolerance"),
        ("rules", 'ignore "f', "rules:1: a quote is not closed"),
        ("rules", "e\0x\0", "rules is not UTF-8 text"),
        ("base", "", "base is empty"),
        ("base", "m -> f 1", "base:1: this is not a baseline"),
        ("base", "xtrace baseline 3", "base:1: this baseline has version 3"),
        ("base", HEAD + "m -> f", "base:3: expected [CALLER] -> FUNCTION CALLS"),
        ("base", HEAD + "m -> f 1.5", "base:3: '1.5' is not a number of calls"),
        ("base", HEAD + "m -> f " + "9" * 20, "is not a number of calls"),
        ("base", HEAD + "m -> f 1\nm -> f 2", "base:4: an earlier line has this too"),
        ("base", HEAD + "<<<<<<< HEAD", "base:3: a merge conflict"),
        ("base", HEAD + "time f 1 2 3", "base:3: '1' is not a time"),
    ],
    ids=repr,
)
def test_a_mistake_gets_its_line_number(name, text, message):
    for path, content in {"rules": "", "base": HEAD, name: text}.items():
        Path(path).write_bytes(content.encode())
    assert message in refusal("base", "--rules=rules")


@pytest.mark.parametrize(
    "words, message",
    [
        ([], "give a baseline, or only budgets"),
        (["--update", "--forbid=f"], "give a baseline"),
        (["absent"], "there is no baseline absent; make it with --update"),
        (["base", "pytest"], "put a command or a script after --"),
        (["base", "--no-libcall"], "need a command"),
        (["base", "--runs=3"], "need a command"),
        (["base", "--time=f"], "a time rule needs repeated runs"),
        (["base", "--time=f", "--runs=2", "--", "true"], "--runs 3 or more"),
        (["--budget=f"], "--budget 'f': expected budget PATTERN CALLS"),
        (["base", "--rules=absent"], "cannot read absent"),
        (["base", "--rules=."], "cannot read .: Is a directory"),
        (["--update", "app.py", "--", "true"], "app.py is not a baseline, so it is left as it is"),
        (["--update", "xtrace.data"], "xtrace.data is not a baseline"),
        (["--update", "no/such/base"], "cannot write no/such/base"),
    ],
    ids=str,
)
def test_bad_usage(words, message):
    judge({"m f": 1}, {"m f": 1})
    write("app.py", "precious")
    assert message in refusal(*words)
    assert sorted(os.listdir()) == ["app.py", "base", "xtrace.data"]
    assert Path("app.py").read_text() == "precious"


def test_a_deep_path_is_cut():
    path = " ".join(f"f{number:04}" for number in range(5000))
    forge_calls({path: 1})
    check("--update", "base")
    forge_calls({path: 99})
    paths = [failure["path"] for failure in check("base", "--forbid=f4999")["failures"]]
    assert paths == [["...", *path.split()[-24:]]] * 2


@pytest.mark.parametrize("command", ["diff", "check"])
def test_the_manual_has_every_option(command):
    text = succeed(XTRACE, command, "--help").stdout
    pages = ["xtrace", "xtrace-record", f"xtrace-{command}"]
    manual = "".join((ROOT / f"doc/man/{page}.1.scd").read_text() for page in pages)
    options = re.findall(r"^ +(?:-\w, )?(--[\w-]+|-\w)", text, re.MULTILINE)
    assert len(options) > 10 and [name for name in options if f"*{name}*" not in manual] == []


def test_generated_functions_lose_their_serial_numbers(python):
    write(
        "site-packages/maker.py",
        """
        def make(number):
            names = {"__name__": "maker"}
            exec(f"def made_{number}(): pass", names)
            return names[f"made_{number}"]
        """,
    )
    script = write("app.py", "import maker, sys\nmaker.make(sys.argv[1])()")
    options = {"env": {"PYTHONPATH": "site-packages"}}
    succeed(XTRACE, "check", "--update", "calls", "--", python, script, "7", **options)
    succeed(XTRACE, "check", "--exact", "calls", "--", python, script, "123", **options)
    assert "-> maker.made_N 1 library" in Path("calls").read_text()


def test_an_installed_copy_on_one_side_is_not_judged(python):
    for folder in (".", "site-packages"):
        os.makedirs(folder, exist_ok=True)
        write(f"{folder}/store.py", "def query(): pass\ndef order(): query()\n")
    write("run.py", "import sys; sys.path.insert(0, sys.argv[1]); import store; store.order()")
    for name, folder in (("own", "."), ("copy", "site-packages")):
        command = ["-d", f"{name}.data", "--", python.path, "-S", "run.py", folder]
        check("--update", name, *command)
    assert "is the project's in own, but a library's in copy.data" in refusal("own", "-dcopy.data")
    assert "is the project's in own.data, but a library's in copy" in refusal("copy", "-down.data")
    assert (
        "is the project's in own, but a library's in copy" in xtrace("diff", "own", "copy").stderr
    )
    check("--update", "--all-code", "all", "-down.data")
    assert failures("all", "-dcopy.data") == []


def test_the_verdict_never_replaces_the_baseline_or_the_rules():
    forge_calls({"m f": 1})
    assert "would overwrite" in refusal("--update", "base", "-o", "base")
    check("--update", "base")
    Path("rules").write_text("budget f 1\n")
    os.symlink("base", "link")
    for output in ("./base", "link", "rules"):
        assert "would overwrite" in refusal("base", "--rules=rules", "-o", output)
    assert failures("base", "--rules=rules") == []


def test_an_update_that_breaks_a_budget_stores_nothing():
    forge_calls({"m f": 1})
    check("--update", "base")
    stored = Path("base").read_text()
    forge_calls({"m f": 50})
    verdict = check("--update", "base", "--budget=f 3")
    assert verdict["result"] == "failed"
    assert verdict["notes"] == ["a rule is broken, so no baseline is stored"]
    assert Path("base").read_text() == stored


@pytest.mark.parametrize(
    "lines, note",
    [
        ("-> m 1\nm -> gone 1", None),
        ("-> <module:__main__> 1", None),
        ("-> other 1", "none of the project's functions in base was called"),
        ("-> m 1\ntime m 1ms 1ms 1ms", "the times in base are judged only with a time rule"),
    ],
)
def test_a_pass_that_says_little_gets_a_note(lines, note):
    forge_calls({"m f": 1})
    Path("base").write_text(f"xtrace baseline 1\n{lines}\n")
    verdict = check("base")
    assert verdict["result"] == "passed"
    assert [text.partition(";")[0] for text in verdict["notes"]] == ([note] if note else [])
