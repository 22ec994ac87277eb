"""Follows the README and the guides as a reader would: in order, in one shell, on a terminal.

In a `console` block, "$ " begins a command, which must succeed unless it ends in "# fails". Each
line below it must appear in its output, but for what VARYING matches; "..." stands for more lines.
A `diff` block is an edit that the reader makes. Other blocks are not run.
"""

import os
import re
import shlex
import shutil
import socket
from pathlib import Path

import pytest
from attaching import MAY_ATTACH
from harness import BUILD, ROOT, XTRACE, interpreter
from terminals import run_on_terminal

PAGES = ["README.md", "doc/tutorial.md", "doc/troubleshooting.md"]
PAGES += sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("doc/recipes/*.md"))

VARYING = re.compile(
    r"""
      \d+\ +\w+-[0-9a-f]+-[0-9a-f]+-[0-9a-f]+ | \w+-[0-9a-f]+-[0-9a-f]+-[0-9a-f]+   # a tid, an id
    | \d\d:\d\d:[\d.]+ | [+-]?\d+\.\d+\ *(%|[mun]?s\b|[kM]B)? | \d+%   # times, sizes and shares
    | \[\ *\d+\] | (?<=process\ )\d+                                   # other tids and pids
    | \d+(?=\ calls\ in\ \d+\ thread|\ modules)                        # what Python itself adds
    | \d+\ calls\ of\ \d+\ functions
    | (?<=[a-z]\]\ ).*\ >\ .*                                          # a library's insides
    | (?<!\S)/\S*/                                                     # folders
    | \#\ (No\ room|~\ marks).* | [~,│├└\#]                            # the layout
    """,
    re.VERBOSE,
)

PROGRESS = re.compile(r"[^\n\f]*\x1b\[K")

# A finding is broken into lines wherever its figures make it too long.
CONTINUATION = re.compile(r"(?m)^([A-Z][\w+ ]*: .*)((?:\n {4}[^$ ].*)+)")

EDIT = """
import pathlib, sys
path, old, new = pathlib.Path(sys.argv[1]), *sys.argv[2:]
assert path.read_text().count(old) == 1
path.write_text(path.read_text().replace(old, new))
"""


def edit_command(diff):
    header, *lines = diff.splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
    return shlex.join(["python3", "-c", EDIT, header.split()[-1], old, new])


def steps_of(page):
    """Each command, with the output that the page shows."""
    for kind, block in re.findall(r"(?ms)^```(console|diff)\n(.*?)^```", page):
        if kind == "diff":
            yield edit_command(block), ""
        else:
            yield from (step.split("\n", 1) for step in re.split(r"(?m)^\$ ", block)[1:])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def follow(commands, folder, columns=200):
    """Runs them at the top of a stand-in for a clone, and gives their outputs."""
    shutil.copytree(ROOT / "doc/examples", folder / "doc/examples")
    script = "trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT\n"
    script += "".join(f"{command}\nprintf '\\f%d\\f' $?\n" for command in commands)
    script = script.replace("/tmp/", f"{folder}/")
    text = run_on_terminal(
        ["bash", "-c", re.sub(r"\b8000\b", str(free_port()), script)],
        columns=columns,
        cwd=folder,
        PATH=f"{XTRACE.parent}:{interpreter('wheels').path.parent}:{os.environ['PATH']}",
        PYTHONPATH=str(BUILD / "python"),
        PYTEST_PLUGINS="xtrace.pytest_plugin",
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
        HOME=str(folder),
        XDG_RUNTIME_DIR=str(folder),
        PAGER="",
        NO_COLOR="1",
    )
    parts = PROGRESS.sub("", text.replace("\r\n", "\n")).split("\f")
    assert len(parts) == 2 * len(commands) + 1, text
    outputs, statuses = parts[:-1:2], parts[1::2]
    for command, output, status in zip(commands, outputs, statuses):
        assert (status != "0") == command.endswith("# fails"), f"$ {command}\n{output}"
    return outputs


def stable_lines(text):
    text = CONTINUATION.sub(lambda found: found[0].replace("\n", " "), text)
    return [VARYING.sub(" ", line).split() for line in text.splitlines() if line != "..."]


def lines_lacking(shown, output):
    """A line may have more words than the page shows, since a wider terminal has more columns."""
    lines = stable_lines(output)
    return {
        " ".join(words)
        for words in stable_lines(shown)
        if words and not any(all(word in rest for word in words) for rest in map(iter, lines))
    }


@pytest.mark.parametrize("page", PAGES)
def test_a_reader_sees_what_the_page_shows(page):
    commands, shown = zip(*steps_of((ROOT / page).read_text()))
    if not MAY_ATTACH and any(" -p " in command for command in commands):
        pytest.skip("Yama forbids attaching")
    lacking = None
    # Times decide which rows and findings there are, so a stall of the machine can hide one.
    for attempt in range(3):
        outputs = follow(commands, Path(f"clone{attempt}").absolute())
        now = {
            (n, line) for n, pair in enumerate(zip(shown, outputs)) for line in lines_lacking(*pair)
        }
        lacking = now if lacking is None else lacking & now
        if not lacking:
            return
    pytest.fail(
        "\n".join(f"$ {commands[n]}\n{outputs[n]}lacks: {line}" for n, line in sorted(lacking))
    )


def test_names_and_counts_are_compared_but_not_times():
    shown = " 722.007 ms  64.1%     650  │ └ db.query  db.py:16"
    assert not lines_lacking(shown, "  ~1.002  s   9.0%   650  └ db.query  db.py:16")
    for old, new in ("650", "65"), ("query", "ask"), (":16", ":17"):
        assert lines_lacking(shown, shown.replace(old, new))
