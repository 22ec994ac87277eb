"""Pygments colouring Python source: a regular expression's match for nearly every step."""

import argparse
import inspect

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

source = inspect.getsource(argparse)
print(sum(len(highlight(source, PythonLexer(), HtmlFormatter())) for _ in range(3)))
