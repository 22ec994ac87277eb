"""Pygments' tokens and HTML for three modules: many calls, and mostly short-lived objects."""

import argparse
import inspect
import tarfile

from pygments import format
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

sources = [inspect.getsource(module) for module in (argparse, inspect, tarfile)]
tokens = [list(PythonLexer().get_tokens(source)) for source in sources]
pages = [format(each, HtmlFormatter()) for each in tokens]
