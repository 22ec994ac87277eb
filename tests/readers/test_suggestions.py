"""A pattern or a name that matches nothing gets the nearest names."""

import json
import re

import pytest
from harness import build, record_python, write, xtrace
from stories import MS, REGION, call, tell

NAMES = [
    "shop.db.query",
    "shop.db.query_all",
    "shop.Cart.add",
    "shop.Cart.total",
    "shop.views.do_checkout_now",
    "django.db.models.query",
    "shop::Basket::weigh",
    "<module:shop.payments>",
    "evil\x1b[2Jname",
]


def suggested(*words):
    hint = xtrace(*words).stderr.partition("; did you mean ")[2].partition("?")[0]
    return re.findall("'(.*?)'", hint)


@pytest.fixture
def shop():
    calls = [call(name, MS) for name in NAMES]
    tell([call("main", MS, *calls, call("closing", MS, kind=REGION))])


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("mian", ["main"]),
        ("shop.db.qeury", ["shop.db.query"]),
        ("shop.cart.ADD", ["shop.Cart.add"]),
        ("query", ["shop.db.query", "django.db.models.query"]),
        ("store.basket.total", ["shop.Cart.total"]),
        ("__main__.main", ["main"]),
        ("checkout", ["shop.views.do_checkout_now"]),
        ("chekout", ["shop.views.do_checkout_now"]),
        ("shop.Crat.*", ["shop.Cart.add", "shop.Cart.total"]),
        ("Basket.weigh", ["shop::Basket::weigh"]),
        ("shop.payments", ["<module:shop.payments>"]),
        ("main()", ["main"]),
        ("evil", ["evil\\x1b[2Jname"]),
        ("zebra", []),
        ("x", []),
        ("", []),
        ("y" * 3000, []),
    ],
    ids=lambda value: str(value)[:20],
)
def test_each_kind_of_mistake(shop, pattern, names):
    assert suggested("report", "-F", pattern) == names


def test_every_reading_command(shop):
    for words in [
        ["replay", "-N", "mian"],
        ["graph", "-H", "mian"],
        ["graph", "mian"],
        ["report", "--match=regex", "-F", "^mian.*$"],
        ["diff", "xtrace.data", "xtrace.data", "-F", "mian"],
        ["check", "--budget=mian 1"],
        ["check", "--budget=query 9 under mian"],
        ["check", "--update", "base", "--ignore=mian"],
        ["check", "--update", "base", "--tolerance=mian 5"],
    ]:
        assert suggested(*words) == ["main"], words
    assert suggested("report", "--during=Closing") == ["closing"]
    assert suggested("usage", "--from=__main__", "--to=main") == ["__main__"]
    verdict = json.loads(xtrace("check", "--budget=mian 1", "--format=json").stdout)
    assert verdict["hints"] == ["; did you mean 'main'?"]


def test_a_name_that_a_filter_left_out_is_no_mistake(shop):
    result = xtrace("graph", "main", "-N", "main")
    assert result.returncode == 2 and "did you mean" not in result.stderr


def test_several_traces_warn_once_with_the_names_of_any(shop):
    tell([call("other", MS)], directory="other")
    words = ["usage", "--from=__main__", "--to=__main__", "-dxtrace.data", "-dother", "-Fmian"]
    assert xtrace(*words).stderr.count("matches 'mian'; did you mean 'main'?") == 1


def test_whatif(python):
    record_python(python, "def handle(): pass\nhandle()", "--waits")
    assert suggested("whatif", "--speedup=handel=50") == ["handle"]
    assert suggested("whatif", "--region=handel") == ["handle"]


def test_record(python):
    script = [f"--python={python}", write("app.py", "def handle(): pass\nhandle()")]
    for option in ("-F", "-A", "-R"):
        assert suggested("record", option, "handel", *script) == ["handle"], option
    app = build("app.c", "int handle(void) { return 0; } int main(void) { return handle(); }")
    assert suggested("record", "-P", "handel", app) == ["handle"]
    assert suggested("record", "-P", "getadrinfo@libc", app) == ["getaddrinfo"]
