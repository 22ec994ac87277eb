"""Whichever thread needs this first imports it."""

import os
import re
import textwrap


def read_template():
    with open(os.path.join(os.path.dirname(__file__), "db.py")) as file:
        return file.readline()


def render(lines):
    template = read_template()
    digits = re.compile(r"\d+")
    return [textwrap.shorten(template + digits.sub("#", line), 40) for line in lines]
