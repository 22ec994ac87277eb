"""Comparing the lines of record --call-sites with those that a program's source marks."""

import re
from pathlib import Path


def marked(path):
    """By name, the number of each line that ends with a comment such as "# @name"."""
    lines = enumerate(Path(path).read_text().splitlines(), 1)
    return {
        name: number for number, text in lines for name in re.findall(r"(?:#|//) @(\w+)$", text)
    }


def entries(trace, *options):
    return [event for event in trace.events(*options) if event["event"] == "enter"]


def lines_of(trace, name, *options):
    """The line of each entry of a function, in order; None where there is none."""
    return [event.get("call_line") for event in entries(trace, *options) if event["name"] == name]


def places_of(trace, name, *options):
    """The same, each with the name of its file."""
    return [
        (Path(event["call_file"]).name, event["call_line"])
        for event in entries(trace, *options)
        if event["name"] == name
    ]
