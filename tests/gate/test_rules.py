"""The rules of xtrace check: what their patterns match, and that no mistake passes in silence."""

from pathlib import Path

import pytest
from test_check import check, forge_calls, refusal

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
