"""The baseline's format: tests' counts come back exactly, and a small change has a small diff."""

import difflib
import random
import re
import textwrap
from pathlib import Path

import pytest
from harness import ROOT, run, succeed, write, xtrace

SAMPLE = ROOT / "tests/samples/baseline-2"


@pytest.fixture
def tool(build_reader):
    program = build_reader("suite_tool", "gate")
    return lambda *lines: succeed(program, stdin="\n".join(lines)).stdout


def quote(name):
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def puts(tests):
    """A test is {(caller, callee, what follows the count): count}."""
    for number, (name, edges) in enumerate(tests.items()):
        lines = [
            f"{caller and quote(caller)} -> {quote(callee)} {calls}{marks}\n"
            for (caller, callee, marks), calls in edges.items()
            if calls
        ]
        Path(f"{number}.test").write_text("xtrace baseline 2\n" + "".join(lines))
        yield f"put {quote(name)} {number}.test"


def store(tool, tests):
    tool(*puts(tests), "write base")
    return Path("base").read_text()


def shown(tool, path, names):
    return sorted(tool(f"read {path}", *(f"show {quote(name)}" for name in names)).splitlines())


def expected(tests):
    return sorted(
        f"{name}\t{caller}\t{callee}\t{calls}{marks}"
        for name, edges in tests.items()
        for (caller, callee, marks), calls in edges.items()
        if calls
    )


NAMES = [
    *"in by test tests library deep -> ======= #x 'q".split(),
    *". .f a. a..f f a.f b.f b.a.f a.g a.b.f".split(),
    *("a.f.<locals>.g", "<module:a.b>", "a.two words", "two words.f", 'a."', "é.ü", "n::f(a.b)"),
]


def random_tests(dice):
    """Any graph at all: with cycles, callers that nothing calls, and names like keywords."""
    libraries = set(dice.sample(NAMES, 5))

    def edge():
        callee = dice.choice(NAMES)
        kind = dice.choice(["", "", "", " deep", " inside"])
        return dice.choice(["", *NAMES]), callee, " library" * (callee in libraries) + kind

    def calls(marks):
        if marks.endswith("inside"):
            return dice.choice(["~1024", "~4096"])
        return dice.choice([1, 1, 1, 1, 2, 3, 10**12])

    edges = [edge() for _ in range(dice.choice([3, 30, 200]))]
    return {
        name: {edge: calls(edge[2]) for edge in edges if dice.random() < 0.8}
        for name in dice.sample(NAMES, dice.choice([1, 2, 12]))
    }


@pytest.mark.parametrize("seed", range(25))
def test_counts_come_back_and_the_text_depends_on_them_alone(tool, seed):
    dice = random.Random(seed)
    tests = random_tests(dice)
    text = store(tool, tests)
    assert shown(tool, "base", tests) == expected(tests)

    # Another order, by way of a file with other tests and counts.
    turned = {name: dict(reversed(tests[name].items())) for name in reversed(tests)}
    others = random_tests(dice)
    store(tool, others)
    tool("read base", *(f"remove {quote(name)}" for name in others), *puts(turned), "write again")
    assert Path("again").read_text() == text
    tool("merge again", "write merged")
    assert Path("merged").read_text() == text


def parser_test(number, more=lambda parses, tokens: {}):
    dice = random.Random(number)
    parses = dice.randint(1, 3)
    tokens, errors = dice.randint(5, 500), dice.random() < 0.2
    return {
        ("", f"tests.test_{number}", ""): 1,
        (f"tests.test_{number}", "lang.Parser.parse", ""): parses,
        ("lang.Parser.parse", "lang.Parser.reset", ""): parses,
        ("lang.Parser.parse", "lang.Lexer.next", ""): tokens,
        ("lang.Parser.parse", "list.append", " library"): tokens,
        ("lang.Parser.parse", "lang.fail", ""): int(errors),
        ("lang.Lexer.next", "re.Pattern.match", " library"): 2 * tokens,
        **more(parses, tokens),
    }


def changes(before, after):
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), n=0)
    return [line for line in list(lines)[2:] if not line.startswith("@@")]


@pytest.mark.parametrize(
    "more",
    [
        lambda parses, tokens: {("lang.Parser.parse", "abs", " library"): parses},
        lambda parses, tokens: {("lang.Parser.parse", "abs", " library"): tokens},
        lambda parses, tokens: {("lang.Lexer.next", "abs", " library"): 3 * tokens},
        lambda parses, tokens: {
            ("lang.Parser.parse", "list.append", " library"): tokens + parses,
        },
        lambda parses, tokens: {
            ("lang.Parser.reset", "lang.Lexer.next", ""): parses,
            ("lang.Lexer.next", "re.Pattern.match", " library"): 2 * (tokens + parses),
        },
    ],
)
def test_a_new_call_that_every_test_makes_is_one_line(tool, more):
    before = store(tool, {f"test_{i}": parser_test(i) for i in range(60)})
    after = store(tool, {f"test_{i}": parser_test(i, more) for i in range(60)})
    assert [line[0] for line in changes(before, after)] in (["+"], ["-", "+"])


def test_a_new_test_seldom_changes_the_lines_of_others(tool):
    tests = {f"test_{i}": parser_test(i) for i in range(60)}
    text = store(tool, tests)
    for name in tests:
        tool("read base", f"remove {name}", f"write {name}")
    sizes = sorted(len(changes(Path(name).read_text(), text)) for name in tests)
    assert sizes[-7] == 5  # its own: the edge to it, its function and that one's edge, and its row
    assert text.count("re.Pattern.match") == 1


def test_two_branches_that_each_add_a_test_merge(tool):
    tests = {f"test_{i}": parser_test(i) for i in range(60)}
    for path, left_out in {"first": (17, 42), "ours": (17,), "theirs": (42,)}.items():
        kept = {name: edges for name, edges in tests.items() if int(name[5:]) not in left_out}
        Path(path).write_text(store(tool, kept))
    assert succeed("git", "merge-file", "-p", "ours", "first", "theirs").stdout == store(
        tool, tests
    )


def test_a_library_is_noted_while_a_test_calls_it(tool):
    write("a", "xtrace baseline 2\nlibrary yaml PyYAML 6.0\nf -> yaml.load 1 library\n")
    write("b", "xtrace baseline 2\nlibrary idna idna 3.7\nf -> g 1\n")
    tool("put a a", "put b b", "write both", "remove a", "write one")
    assert re.findall("^library .*", Path("both").read_text(), re.M) == ["library yaml PyYAML 6.0"]
    assert "library" not in Path("one").read_text()


def test_the_stored_sample_still_reads_and_is_written_the_same(tool):
    assert shown(tool, SAMPLE, ["test_shop.test_full"]) == [
        f"test_shop.test_full\t{edge}"
        for edge in (
            "\ttest_shop.test_full\t2",
            "shop.checkout\tshop.db.query\t42",
            "shop.checkout\tshop.tax\t40",
            "shop.db.query\torm.Session.get\t42 library",
            "shop.db.query\torm.Session.get\t~4096 library inside",
            "shop.db.query\tsqlite3.Cursor.execute\t42 library deep",
            "test_shop.test_full\tshop.checkout\t2",
        )
    ]
    tool(f"read {SAMPLE}", "rewrite base")
    assert Path("base").read_text() == SAMPLE.read_text()

    # A total is that of the tests and of what lies outside them.
    empty = write("empty", "xtrace baseline 2\n")
    assert re.search(r"\b53\b.*shop\.db\.query", xtrace("diff", empty, SAMPLE).stdout)


def test_the_manuals_example_means_what_it_says(tool):
    manual = (ROOT / "doc/man/xtrace-baseline.5.scd").read_text()
    write("base", "".join(re.findall(r"^```\n(.*?)^```", manual, re.M | re.S)))
    calls = shown(tool, "base", ["test_shop.test_full"])
    assert "test_shop.test_full\tshop.checkout\tshop.query\t42" in calls
    assert "test_shop.test_full\tshop.checkout\tshop.tax\t40" in calls


GOOD = textwrap.dedent("""\
    xtrace baseline 2
    tests
    \t.f abc
    in m
    by f
    \t.g 2x+def
    by g
    \tlen 1x
    test one 0123abcd
    \tabc1 def3
    """)


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("tests\n", "library a 1\ntests\n", "2: expected library MODULE DISTRIBUTION VERSION"),
        ("tests\n", "f -> g 1 deep library\ntests\n", "2: expected [CALLER] -> FUNCTION"),
        ("xtrace", "<<<<<<< HEAD\nxtrace", "1: a merge conflict"),
        ("by g\n", "by g\n=======\n", "8: a merge conflict"),
        ("\tabc1", "<<<<<<< ours\n\tabc1", "10: a merge conflict"),
        ("in m", "in", "4: expected in SCOPE"),
        ("by g", "by g h", "7: expected by FUNCTION"),
        ("by g", "by f", "7: an earlier line has this too"),
        ("len 1x", "len", "8: expected FUNCTION FORMULA"),
        ("len 1x", "len 1", "8: '1' is not a formula"),
        ("len 1x", "len 1x+", "8: '1x+' is not a formula"),
        ("len 1x", "len a+b+c", "8: 'a+b+c' is not a formula"),
        ("len 1x", "len def", "8: another function has the label def"),
        ("len 1x", "len 1x\nlen 2x", "9: an earlier line has this too"),
        ("len 1x", ".h 1x", "8: not exactly one listed function ends in .h"),
        ("len 1x", "len 1x\nin n\nby f", "3: not exactly one listed function ends in .f"),
        ("len 1x", ".f 1x", "8: these calls depend on themselves"),
        ("0123abcd", "123", "9: expected test NAME"),
        ("0123abcd", "0 runs", "9: expected test NAME"),
        ("def3", "def3\ntest one", "11: an earlier line has this too"),
        ("def3", "def", "10: 'def' is not a label with a number"),
        ("def3", "xyz3", "10: no formula has the label xyz"),
        ("def3", "def3\nabc2", "11: this test has two values of abc"),
        ("def3", "def-3", "9: this test comes to -1 calls of m.g"),
        ("test one 0123abcd\n\tabc1 def3\n", "", " ends before its first test"),
    ],
    ids=repr,
)
def test_a_mistake_gets_its_line_number(old, new, message):
    Path("base").write_text(GOOD.replace(old, new))
    result = xtrace("diff", "base", "base")
    assert result.returncode == 2
    assert re.search(f"base:?{re.escape(message)}", result.stderr), result.stderr


def test_no_damage_crashes_the_reader_or_is_written_unreadably(build_reader):
    program, dice = build_reader("suite_tool", "gate"), random.Random(1)
    parts = re.findall(r"\w+|\W", SAMPLE.read_text())
    for _ in range(300):
        damaged = list(parts)
        damaged[dice.randrange(len(parts))] = dice.choice([*parts, "", "9" * 15])
        Path("base").write_text("".join(damaged))
        result = run(program, stdin="read base\nrewrite again")
        assert result.returncode == 0 or "/dev/stdin:1: base" in result.stderr
        if result.returncode == 0:
            succeed(program, stdin="read again")
