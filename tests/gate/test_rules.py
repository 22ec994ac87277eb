"""The rules of xtrace check: what their patterns match, and that no mistake passes in silence."""

from pathlib import Path

import pytest
from harness import xtrace
from test_check import check, failures, forge_calls, refusal

NAMES = ["shop.db.query", "shop.query_all", "db.q1", "Map::operator[]", "t[1-2]", "t1", "a*b"]


@pytest.mark.parametrize(
    "pattern, matched",
    [
        ("query", ["shop.db.query"]),
        ("db.q*", ["db.q1", "shop.db.query"]),
        ("s*.*y*l", ["shop.query_all"]),
        ("b.query", []),
        ("q?", ["db.q1"]),
        ("q[!0-9]*", ["shop.db.query", "shop.query_all"]),
        ("[[:upper:]]*", ["Map::operator[]"]),
        ("Map::operator[]", ["Map::operator[]"]),
        ("t[1-2]", ["t1", "t[1-2]"]),
        ("*\\**", ["a*b"]),
    ],
)
def test_what_a_pattern_matches(pattern, matched):
    forge_calls({f"m {name}": 1 for name in NAMES})
    check("--update", "base", f"--ignore={pattern}")
    stored = Path("base").read_text().split()
    assert sorted(name for name in NAMES if name not in stored) == matched


def test_the_kind_of_an_external_call_is_one_word():
    forge_calls({"m f": 1})
    check("--forbid=g", "--external=f", "--external=f SQL")
    assert "'sql,' is not a kind" in refusal("--forbid=g", "--external=f sql,")
    assert "expected external PATTERN [KIND]" in refusal("--forbid=g", "--external=f a b")


SLIPS = [
    *["time.sleep()", "sleep(0.1,x)", '"time.sleep(1, 2)"', "time.sleep,", ",time.sleep"],
    *[
        "time.sleep;",
        "time.sleep:",
        "time.sleep.",
        "time.sleep#why",
        "`time.sleep`",
        "[sleep]",
    ],
    *["“time.sleep”", "‘time.sleep()’,", "«time.sleep»", "time.sleep”", "\"'time.sleep'\""],
    *["'time.sleep under *'", "' time.sleep'", "time.sleep\u200b", "time\u00ad.sleep"],
    *["time\uff0esleep", "os.system,time.sleep", "'os.system, sleep'", "time.{time,sleep}"],
    *["(system|sleep)", "^time.sleep$", "builtins.sleep", "time.sleep\u2009under\u2009m"],
]


@pytest.mark.parametrize("slip", SLIPS, ids=ascii)
def test_a_slip_is_refused_with_its_line(slip):
    forge_calls({"m time.sleep": 1})
    Path("rules").write_text(f"# rules\nforbid {slip}\n", encoding="utf-8")
    message = refusal("--rules=rules")
    assert "rules:2: no function matches" in message and "sleep'?" in message


@pytest.mark.parametrize(
    "rule", ["budget f() 9", "forbid g under m()", "ignore f,", "tolerance “f” 5", "external f()"]
)
def test_in_any_rule_and_as_an_option(rule):
    forge_calls({"m f": 1})
    check("--update", "base")
    keyword, rest = rule.split(" ", 1)
    Path("rules").write_text(rule, encoding="utf-8")
    assert "rules:1: no function matches" in refusal("base", "--rules=rules")
    assert f"--{keyword}: no function matches" in refusal("base", f"--{keyword}={rest}")


@pytest.mark.parametrize(
    "line, message",
    [
        (b"forbid caf\xe9", "'caf\\xe9' is not UTF-8"),
        (b"budget f 1 under '\x93m\x94'", "is not UTF-8"),
        (b'forbid ""', "nothing between the quotes"),
        ("forbid f under “my region”".encode(), "quotes must be straight"),
    ],
)
def test_a_rule_that_is_wrong_for_any_trace(line, message):
    forge_calls({"m f": 1})
    Path("rules").write_bytes(b"# caf\xe9\n" + line)
    assert "rules:2: " in refusal("--rules=rules") and message in refusal("--rules=rules")


ODD = ["F::operator()", "F::operator,", "f()", "a,b", "t.py::t[a,f()]", "“f”", "max<int,f>", "f#1"]


def test_odd_names_still_match_and_may_be_absent():
    forge_calls({"m f": 1, "m a": 1, **{f"m {name}": 2 for name in ODD}})
    for name in ODD:
        assert failures(f"--forbid={name}") == [("m", name, None, 2)]
    forge_calls({"m f": 1, "m a": 1, "m F::operator": 1})
    for name in ["F::operator()", "F::operator,", "t.py::t[a,f()]", "max<int,f>", "f#1", "f\\()"]:
        assert failures(f"--forbid={name}") == []


def test_a_forbid_that_matches_nothing_is_noted():
    forge_calls({"m shop.query": 1, "m gone": 1})
    check("--update", "base")
    forge_calls({"m shop.query": 1})
    verdict = check("base", "--forbid=gone", "--forbid=shop.qeury", "--budget=shop.qeury 0")
    assert verdict["notes"] == [
        "no function matches 'shop.qeury' in the trace or the baseline, "
        "so its rule forbids nothing here"
    ]
    assert verdict["hints"] == ["; did you mean 'shop.query'?"]
    assert "'gone' in the trace, so" in check("--forbid=gone")["notes"][0]


def test_kinds_are_no_unmatched_patterns():
    forge_calls({"m f": 1})
    rules = ["--ignore=<sql>", "--external=f cache", "--tolerance=<cache> 1", "--ignore=<sqll>"]
    assert xtrace("check", "--update", "base", *rules).stderr == (
        "xtrace: no function matches the ignore rule '<sqll>'\n"
    )
    assert "only tolerance and ignore take a kind" in refusal("--forbid=<sql>")


def test_thousands_of_rules_keep_their_meaning():
    forge_calls({f"m shop.view{n} shop.query{n}": 1 + n % 2 for n in range(2000)})
    rules = [f"budget s*.query{n} 1 under view{n}\n" for n in range(2000)]
    Path("rules").write_text("".join(rules) + "forbid shop.qeury1234\n")
    verdict = check("--rules=rules")
    assert {f["under"] for f in verdict["failures"]} == {f"shop.view{n}" for n in range(1, 2000, 2)}
    assert verdict["hints"] == ["; did you mean 'shop.query1234'?"]
