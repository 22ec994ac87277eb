"""record --logs: the records of Python's logging, as marks."""

import json
import re

import pytest
from api import run_script
from harness import on_pythons, record_python, run, xtrace

PROGRAM = """
    from __future__ import print_function
    import logging, sys
    class Loud(object):
        def __str__(self):
            print("formatted")
            return "loud"
    log = logging.getLogger("shop.db")
    log.setLevel(logging.INFO)
    log.addFilter(type("Filter", (), {"filter": lambda self, record: record.msg != "refused"})())
    quiet = logging.getLogger("quiet")
    quiet.propagate = False
    quiet.addHandler(logging.NullHandler())
    for logger in log, logging.root:
        logger.addHandler(logging.StreamHandler(sys.stdout))
    def main():
        log.debug("below the level")
        log.info("refused")
        log.info("%s of %d", Loud(), 2)
        quiet.warning(u"%s of %03d, %.1f \\xe9 %s", Loud(), 2, 0.25, True)
        quiet.error("%(a)s", {"a": "b"})
        try: {}[7]
        except KeyError: quiet.exception("100% lost")
    main()
    print(len(logging.root.handlers), len(log.handlers))
    """


def records(trace, *options):
    return [event for event in trace.events(*options) if event["event"] == "mark"]


def texts(trace, *options):
    return [event["text"] for event in records(trace, *options)]


@on_pythons()
def test_each_handled_record_is_one_mark(python):
    trace = record_python(python, PROGRAM, "--logs", "-F", "main")
    assert trace.result.stdout == run(python, "script.py").stdout
    assert [
        (e["level"], e["logger"], e["message"], e.get("exception")) for e in records(trace)
    ] == [
        ("INFO", "shop.db", "loud of 2", None),
        ("WARNING", "quiet", "<Loud> of 002, 0.2 é True", None),
        ("ERROR", "quiet", "b", None),
        ("ERROR", "quiet", "100% lost", "exceptions." * (python.name == "2.7") + "KeyError"),
    ]


@on_pythons("3.14")
@pytest.mark.parametrize("hook, first", [("frame", "<Loud> of 2"), ("profile", "loud of 2")])
def test_other_hooks(python, hook, first):
    found = records(record_python(python, PROGRAM, "--logs", "--hook", hook, "-F", "main"))
    assert len(found) == 4 and found[0]["message"] == first


def test_records_in_every_view_and_under_filters(python):
    assert records(record_python(python, PROGRAM, "-F", "main")) == []
    trace = record_python(python, PROGRAM, "--logs")
    first, *_, last = everything = texts(trace)
    assert (first, last) == ("INFO shop.db: loud of 2", "ERROR quiet: 100% lost (KeyError)")
    assert f"/* log: {first} */" in trace.read("replay", "-F", "main")
    assert texts(trace, "-N", "logging.*") == texts(trace, "-D", "2") == everything
    assert texts(trace, "-F", "logging.Logger.exception") == [last]
    exported = json.loads(trace.read("export", "--format=chrome", "-F", "main"))
    assert [e["name"] for e in exported["traceEvents"] if e.get("cat") == "mark"] == everything
    assert xtrace("export", "-o", "t.pftrace").returncode == 0
    assert first.encode() in open("t.pftrace", "rb").read()
    trace = record_python(python, PROGRAM, "--logs", "-F", "main", "-N", "logging.*")
    assert trace.tree() == f"main({' '.join(map(repr, everything))})"


def logged(python, calls, *options):
    source = "import logging\nlog = logging.getLogger('a')\nlog.addHandler(logging.NullHandler())\n"
    source += "def main():\n" + "".join(f"    log.error({call})\n" for call in calls) + "main()"
    trace = record_python(python, source, "--logs", "-F", "main", *options)
    return trace, [event["message"] for event in records(trace)]


def test_the_reader_fills_in_as_python_would(python):
    cases = [
        ("%5s|%-5s|%.2s|%r|%%", ("é", "b", "éèc", "d")),
        ("%+d %5.2f %e %g %#x %d %i %ld", (3, 2, 1.5, 1e20, 255, -2.9, True, -(2**63))),
        ("%s %s %s %s", (None, 1e16, [1, "a"], (2,))),
        ("%(b)5.1f %(a)s", {"a": "x", "b": 2.5, "unused": 1}),
    ]
    calls = [f"{text!r}, {'*' * isinstance(given, tuple)}{given!r}" for text, given in cases]
    assert logged(python, calls)[1] == [text % given for text, given in cases]


def test_what_cannot_be_filled_in_is_shown_beside_the_template(python):
    expected = {
        "'%d', 'a'": "%d % ('a')",
        "'%s %s', 1": "%s %s % (1)",
        "'%s', 1, 2": "%s % (1, 2)",
        "'%n %', 1": "%n % % (1)",
        "'%999999999s', 1": "%999999999s % (1)",
        "'%s', {'a': 1}": "%s % (a=1)",
        "ValueError()": "<ValueError>",
        "'x' * 2000": "x" * 1024 + "...",
        r"'a\0b\n\x1b[31m'": "a\\x00b\n\x1b[31m",
    }
    trace, messages = logged(python, expected)
    assert messages == list(expected.values())
    assert not re.search("\x1b|b\n", trace.read("replay"))


def test_value_size_and_types_only(python):
    assert logged(python, ["'x' * 2000"], "--value-size=3000")[1] == ["x" * 2000]
    options = ("-A", "main", "--types-only")
    assert logged(python, ["'pin %s', 4242"], *options)[1] == ["pin <int>"]


@on_pythons("3.8", "system", "3.14t")
def test_in_a_block_and_through_the_api(python):
    source = """
        import logging, xtrace
        logging.basicConfig(level="INFO", filename="log")
        def run(sql): logging.info("ran %d", len(sql))
        run("before")
        with xtrace.record("plain") as plain: run("x")
        with xtrace.record("full", logs=True, value_size=300, arguments="run") as full:
            run("x" * 200)
        for trace in plain.load(), full.load():
            print([(e.level, e.logger, e.message) for e in trace.events() if e.event == "mark"])
        print([(len(group.name), group.cut) for group in trace.groups("argument:sql")])
        """
    lines = run_script(python, source).stdout.splitlines()
    assert lines == ["[]", "[('INFO', 'root', 'ran 200')]", "[(202, False)]"]
