"""Which tests pytest has found, and so which are surely gone.

A test that is not found may only be deselected, skipped with its module, or defined on another
platform. In doubt, a test is not gone.
"""

import ast
import collections
import os
import re
from pathlib import Path
from typing import Any, DefaultDict, Generator, Iterator, Optional, Set

import pytest
from _pytest.compat import NOTSET

from ._pytest_names import module_of, region_name


def id_of(item: "pytest.Item") -> str:
    # xdist's --dist loadgroup adds the group to the id.
    if getattr(item.config.option, "loadgroup", False) and item.get_closest_marker("xdist_group"):
        return item.nodeid.rpartition("@")[0] or item.nodeid
    return item.nodeid


def _definitions(node: ast.AST, scope: str) -> Iterator[str]:
    """The ids of all that a module or a class may define, on whatever condition."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            yield f"{scope}::{child.name}"
            if isinstance(child, ast.ClassDef):
                yield from _definitions(child, f"{scope}::{child.name}")
        elif isinstance(child, ast.alias):
            yield f"{scope}::{child.asname or child.name}"
        elif isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
            yield f"{scope}::{child.id}"
        else:
            yield from _definitions(child, scope)


def _function_of(test: str) -> str:
    module, _, rest = test.partition("::")
    return f"{module}::{rest.partition('[')[0]}"


class Module:
    """A file that pytest has looked into. Tests and classes go by their names in baselines."""

    def __init__(self) -> None:
        self.id = ""
        self.path = Path()
        self.tests: Set[str] = set()
        self.selected: Set[str] = set()
        self.classes: Set[str] = set()
        self.searched: Set[str] = set()  # of the classes, and the module itself
        self.without_parameters: Set[str] = set()  # functions that are skipped for an empty list
        self.is_broken = False  # it, or a class of it, has failed or is skipped
        self.has_doctests = False
        self._definitions: Optional[Set[str]] = None

    def is_searched(self) -> bool:
        return not self.is_broken and self.id in self.searched and self.classes <= self.searched

    def is_whole(self) -> bool:
        """Whether all its tests are to run."""
        return self.is_searched() and self.tests <= self.selected

    def _hidden(self) -> Set[str]:
        """What its source defines and pytest has not taken."""
        if self._definitions is None:
            source = self.path.read_bytes() if self.path.suffix == ".py" else b""
            self._definitions = set(_definitions(ast.parse(source), self.id))
            self._definitions -= self.classes | set(map(_function_of, self.tests))
        return self._definitions

    def lacks(self, test: str) -> bool:
        if test in self.tests or self.is_broken or self.id not in self.searched:
            return False
        function = _function_of(test)
        name = function.partition("::")[2]
        if self.path.suffix == ".py" and ("." in name or name == self.path.stem):
            return self.has_doctests
        unknown = (self.classes - self.searched) | self._hidden() | self.without_parameters
        return not any(f"{function}::".startswith(f"{scope}::") for scope in unknown)

    def lacks_like(self, name: str) -> bool:
        """The same for a test of which only a simplified name is known, that none found has."""
        hidden = {
            re.escape(test.rpartition("::")[2]) for test in self._hidden() | self.without_parameters
        }
        return self.is_searched() and not any(
            re.search(rf"(^|\.){word}[._-]", name) for word in {*hidden, re.escape(self.path.stem)}
        )


class Collection:
    """A pytest plugin."""

    def __init__(self, config: "pytest.Config") -> None:
        self._config = config
        self.modules: DefaultDict[str, Module] = collections.defaultdict(Module)
        self._ids_are_paths = not config.option.pyargs

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_make_collect_report(
        self, collector: "pytest.Collector"
    ) -> Generator[None, Any, None]:
        report = (yield).get_result()
        in_file = any(isinstance(node, pytest.File) for node in collector.listchain())
        if not in_file or collector.path.is_dir():
            return
        module = self.modules[module_of(collector.nodeid)]
        module.id, module.path = region_name(module_of(collector.nodeid)), collector.path
        self._ids_are_paths &= collector.path == self._config.rootpath / module_of(collector.nodeid)
        # --last-failed answers for a file without looking into it.
        module.is_broken |= not report.passed or getattr(self._config.option, "lf", False)
        module.has_doctests |= type(collector).__name__ == "DoctestModule"
        module.searched.add(region_name(collector.nodeid))
        for node in report.result:
            found = module.tests if isinstance(node, pytest.Item) else module.classes
            found.add(region_name(node.nodeid))
            parameters = getattr(getattr(node, "callspec", None), "params", {})
            if any(value is NOTSET for value in parameters.values()):
                module.without_parameters.add(_function_of(region_name(node.nodeid)))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: "pytest.Session") -> None:
        for test in map(id_of, session.items):
            self.modules[module_of(test)].selected.add(region_name(test))

    def lacks_file(self, name: str) -> bool:
        """Whether the file is gone from a folder in which pytest was asked to look."""
        config = self._config
        path = config.rootpath / name
        asked = {
            Path(os.path.normpath(config.invocation_params.dir / word)) for word in config.args
        }
        return (
            self._ids_are_paths
            and "\\" not in name  # region_name() has changed it
            and not asked.isdisjoint(path.parents)
            and not os.path.lexists(path)
        )
