"""IPython's %%xtrace. See doc/notebooks.md."""

import ast
import io
import linecache
import os
import shlex
import sys
from argparse import ArgumentParser
from contextlib import contextmanager
from inspect import CO_COROUTINE
from traceback import walk_stack
from types import CodeType
from typing import Any, Iterator, List, NoReturn

from IPython.core.error import UsageError
from IPython.display import display

from ._api import record
from ._display import PAGE_SIZE, Display
from ._error import Error

# What IPython turns such a cell into.
_CALL = "get_ipython().run_cell_magic('xtrace', "

# The variable that has the value of the cell's last expression, until the cell is over.
_VALUE = "_xtrace_value"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


_parser = _Parser(add_help=False, allow_abbrev=False)
_parser.add_argument("-d", "--data", default="xtrace.data")
_parser.add_argument("--page-size", default=PAGE_SIZE)
_parser.add_argument("--no-page", dest="page_size", action="store_const", const=None)


def _split(line: str) -> List[str]:
    """As in a shell, and unlike in shlex, a # begins a comment only at the start of a word."""
    text = io.StringIO(line)
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    words = []
    while line[text.tell() :].lstrip(lexer.whitespace)[:1] not in ("", "#"):
        words.append(next(lexer))
    return words


def _hiding_caller() -> List[str]:
    """The options that hide the line which IPython has made of the cell."""
    files = {frame.f_code.co_filename for frame, _ in walk_stack(sys._getframe())}
    calls = (_CALL, "await " + _CALL)
    return [f"--harness={file}" for file in files if linecache.getline(file, 1).startswith(calls)]


@contextmanager
def _recording(line: str) -> Iterator[None]:
    """Shows the trace however the block ends."""
    __tracebackhide__ = True
    try:
        own, options = _parser.parse_known_args(_split(line))
        recording = record(os.path.expanduser(own.data), *_hiding_caller(), *options).__enter__()
    except (Error, ValueError) as error:
        raise UsageError(str(error)) from None
    try:
        yield
    finally:
        recording.__exit__()
        try:
            display(Display([f"--data={recording._find()}"], own.page_size))
        except Error as error:
            # The cell's own value or exception matters more.
            print(f"xtrace: the trace cannot be shown: {error}", file=sys.stderr)


class Magic:
    def __init__(self, shell: Any) -> None:
        self._shell = shell

    def run(self, line: str, cell: str) -> Any:
        """Records the cell, and shows its summary and its interactive page.

        Usage:

            %%xtrace [-d DIR] [--no-page] [--page-size SIZE] [OPTIONS OF xtrace record]

        The trace stays in DIR, by default xtrace.data, for xtrace.load() and for the commands.
        The page keeps less detail to fit in SIZE, by default 1M.
        """
        __tracebackhide__ = True
        code = self._compile(cell)
        if code.co_flags & CO_COROUTINE:
            return self._run_async(line, code)
        with _recording(line):
            exec(code, self._shell.user_global_ns, self._shell.user_ns)
        return self._shell.user_ns.pop(_VALUE, None)

    async def _run_async(self, line: str, code: CodeType) -> Any:
        __tracebackhide__ = True
        with _recording(line):
            await eval(code, self._shell.user_global_ns, self._shell.user_ns)
        return self._shell.user_ns.pop(_VALUE, None)

    def _compile(self, cell: str) -> CodeType:
        """As one piece of code, so that the cell is one frame."""
        __tracebackhide__ = True
        shell, compiler = self._shell, self._shell.compile
        source = shell.transform_cell(cell)

        # These lines keep the numbers that they have in the cell.
        source = "# %%xtrace\n" + "\n" * (len(cell) - len(cell.lstrip("\n"))) + source
        name = compiler.cache(source, shell.execution_count - 1)
        tree = shell.transform_ast(compiler.ast_parse(source, filename=name))
        is_silenced = shell.displayhook.semicolon_at_end_of_expression(source)
        if tree.body and isinstance(tree.body[-1], ast.Expr) and not is_silenced:
            keep = ast.Assign([ast.Name(_VALUE, ast.Store())], tree.body[-1].value)
            tree.body[-1] = ast.fix_missing_locations(ast.copy_location(keep, tree.body[-1]))
        with compiler.extra_flags(ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if shell.autoawait else 0):
            return compiler(tree, name, "exec")  # type: ignore[no-any-return]

    def add_await(self, lines: List[str]) -> List[str]:
        """A magic is a plain function, so it leaves a cell that awaits for IPython to await."""
        if len(lines) != 1 or not lines[0].startswith(_CALL):
            return lines
        *_, cell = ast.literal_eval(lines[0][lines[0].index("('") :])
        source = self._shell.transform_cell(cell)
        if not self._shell.should_run_async(cell, transformed_cell=source):
            return lines
        return ["await " + lines[0]]


def register(shell: Any) -> None:
    magic = Magic(shell)
    shell.register_magic_function(magic.run, "cell", "xtrace")
    shell.input_transformers_post.append(magic.add_await)
