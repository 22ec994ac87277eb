"""Reading what xtrace summary says, and following its advice."""

import json
import os
import re

from harness import XTRACE, Trace, succeed


def summary(*options):
    return json.loads(Trace().read("summary", "--format=json", *options))


def findings(*options, kind=None):
    return [one for one in summary(*options)["findings"] if kind in (None, one["kind"])]


def run_commands(text):
    """Gives each command in a summary's text to a shell, and returns what each prints."""
    env = {"PATH": f"{XTRACE.parent}:{os.environ['PATH']}"}
    commands = re.findall(r"^    \$ ((?:.*\\\n)*.*)", text, re.MULTILINE)
    results = [succeed("sh", "-c", command, env=env) for command in commands]
    assert not any("matches" in result.stderr for result in results)
    return [result.stdout for result in results]
