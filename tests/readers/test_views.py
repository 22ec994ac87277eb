"""What replay and info print, and that the program's text stays text."""

import csv
import io
import os
import re

from harness import XTRACE, record, record_python, succeed, write
from terminals import on_terminal

MARGIN = re.compile(r"^( {11}|[ \d]{3}\d\.\d{3} (?:us|ms| s)) \[ *\d+\] \| ", re.MULTILINE)


def without_times(text):
    return MARGIN.sub(lambda match: "- " if match[1].isspace() else "T ", text)


def test_replay_text(python):
    trace = record_python(
        python,
        """
        import os
        def leaf(): pass
        def fail(): leaf(); raise ValueError
        def numbers(): yield
        def leave(): os._exit(0)
        def main():
            try: fail()
            except ValueError: list(numbers())
            leave()
        main()
        """,
    )
    script, tid = os.path.abspath("script.py"), trace.events()[0]["tid"]
    assert without_times(trace.replay("-F", "main")).splitlines() == [
        "# DURATION     TID     FUNCTION",
        "- main() {",
        "-   fail() {",
        "T     leaf();",
        "T   } /* fail */ /* raised */",
        "T   numbers(); /* suspended */",
        "T   numbers(); /* resumed */",
        "T   leave(); /* unfinished */",
        "T } /* main */ /* unfinished */",
        "",
        "# Calls that never finished, innermost first",
        f"#   [{tid:6}] leave  {script}:5",
        f"#   [{tid:6}] main  {script}:6",
    ]
    assert f"leaf(); /* {script}:2 */\n" in trace.read("replay", "--srcline")
    assert trace.events("--srcline", "-F", "leaf")[0]["line"] == 2


def test_replay_interleaves_threads_in_time_order(python):
    trace = record_python(
        python,
        """
        import threading
        turns = [threading.Semaphore(1), threading.Semaphore(0)]
        def ping(): pass
        def pong(): pass
        def play(me, move):
            for _ in range(300):
                turns[me].acquire(); move(); turns[1 - me].release()
        other = threading.Thread(target=play, args=(1, pong))
        other.start(); play(0, ping); other.join()
        """,
    )
    moves = ["-F", "p?ng"]
    assert without_times(trace.replay(*moves)).split()[4:] == "T ping(); T pong();".split() * 300
    tid = trace.events("-F", "pong")[0]["tid"]
    assert "ping" not in trace.read("replay", *moves, "--tid", tid)


def test_deep_replay_stays_linear_in_size(python):
    source = "import sys\nsys.setrecursionlimit(9999)\ndef f(n): n and f(n - 1)\nf(5000)"
    lines = record_python(python, source).replay("-F", "f").splitlines()
    assert max(map(len, lines)) < 600
    assert lines[5001].endswith("[5000] f();")


def test_info(python):
    script = write("app.py", "import os, sys\nos.system('true')\nsys.exit(3)")
    trace = record("--no-libcall", f"--python={python}", script, "two words", status=3)
    info, text = trace.info(), trace.read("info")
    assert info["command"] == f"{python} {script} 'two words'"
    assert (info["exit_status"], info["format"], info["complete"]) == (3, 1, True)
    assert f"xtrace {info['xtrace']}\n" == succeed(XTRACE, "--version").stdout
    assert info["calls"] == sum(trace.calls().values())
    parent, shell = info["processes"][:2]
    assert (shell["origin"], shell["parent"]) == ("spawn", parent["id"])
    assert "exit status  3\n" in text and "losses       none\n" in text
    assert f"\n  process {parent['pid']}  start  {info['command']}  (Python 3." in text
    assert f"\n    thread {parent['pid']}  python3  {info['calls']} call" in text
    assert f"\n    process {shell['pid']}  spawn  sh -c" in text


HOSTILE = {
    "\x1b[2Jwipe": r"\x1b[2Jwipe",
    "two\nlines": r"two\nlines",
    '=cmd|"a,b"': '=cmd|"a,b"',
    "back\u202eward\x9b": r"back\u202eward\u009b",
    "caf\udce9": r"caf\xe9",
    "%s%n\\größe😀": "%s%n\\größe😀",
}


def test_hostile_names_stay_text(python):
    trace = record_python(
        python,
        f"""
        def model(): pass
        for name in {ascii(list(HOSTILE))}:
            code = model.__code__.replace(co_name=name, co_filename=name)
            if hasattr(code, "co_qualname"): code = code.replace(co_qualname=name)
            type(model)(code, globals())()
        """,
    )
    for text in (trace.read("replay", "--srcline"), trace.read("report")):
        assert all(shown in text for shown in HOSTILE.values())
        assert text.replace("\n", "").isprintable()
    names = {name.replace("\udce9", r"\xe9") for name in HOSTILE}
    assert names <= trace.rows().keys()
    assert names <= {event["name"] for event in trace.events()}
    cells = [
        row["name"] for row in csv.DictReader(io.StringIO(trace.read("report", "--format=csv")))
    ]
    assert {'\'=cmd|"a,b"', "two\nlines", r"\x1b[2Jwipe"} <= set(cells)


def test_colour_pager_and_summary_appear_on_a_terminal_only(python):
    record(f"--python={python}", "-c", "pass")  # or a first analysis might show its progress
    summary = on_terminal("record", f"--python={python}", "-c", "pass")
    assert re.fullmatch(
        r"xtrace: \d+ calls? in 1 thread, .* in xtrace.data; see xtrace summary\r\n", summary
    )
    assert "\x1b[" in on_terminal("report", PAGER="")
    assert "\x1b[" not in on_terminal("report", PAGER="", NO_COLOR="1")
    assert on_terminal("report", PAGER="sed s/^/paged/").startswith("paged")
    assert "paged" not in on_terminal("report", "--no-pager", PAGER="sed s/^/paged/")
    piped = succeed(XTRACE, "report", env={"PAGER": "sed s/^/paged/"}).stdout
    assert "\x1b" not in piped and "paged" not in piped
    assert "\x1b[" in succeed(XTRACE, "report", "--color=always").stdout
