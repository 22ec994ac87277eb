"""Finding and removing the baselines of tests that are gone."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Dict, Iterator, List, NamedTuple

from ._error import Error
from ._pytest_agent import Agent
from ._pytest_collection import Collection
from ._pytest_names import SUFFIX, baseline_path, former_folder, former_path, module_of

_HASHED = re.compile(r"-[0-9a-f]{12}$")


class Gone(NamedTuple):
    test: str
    file: Path
    is_former: bool  # the file is the test's own, from the first release


def _is_former(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.readline(100).split()[1:] == [b"baseline", b"1"]


class Pruner:
    def __init__(self, agent: Agent, collection: Collection, root: Path, folder: Path) -> None:
        self._agent = agent
        self._collection = collection
        self._root = root
        self._folder = folder
        modules = collection.modules
        self._by_file = {baseline_path(name): module for name, module in modules.items()}
        self._by_former_folder = {former_folder(name): module for name, module in modules.items()}
        self._former_files: Dict[str, List[str]] = {}

    def _gone_from(self, name: str) -> List[str]:
        module = self._by_file.get(name)
        if not module and (self._root / name[: -len(SUFFIX)]).exists():
            return []
        tests: List[str] = self._agent.ask("list", str(self._folder / name))["tests"]
        if module:
            return list(filter(module.lacks, tests))
        return [test for test in tests if self._collection.lacks_file(module_of(test))]

    def _former_gone(self, folder: str, names: List[str]) -> Iterator[Gone]:
        """Only a name without a hash tells the test's id, and its module's."""
        module = self._by_former_folder.get(folder)
        found = set(map(former_path, module.tests)) if module else set()
        lacks_module = not all(map(_HASHED.search, names)) and self._collection.lacks_file(
            f"{folder}.py"
        )
        for name in names:
            path = f"{folder}/{name}{SUFFIX}"
            is_hashed = _HASHED.search(name)
            test = f"{folder}.py::{name if is_hashed else name.replace('.', '::')}"
            if not module:
                is_gone = lacks_module
            elif is_hashed:
                is_gone = path not in found and module.lacks_like(name)
            else:
                is_gone = test.startswith(f"{module.id}::") and module.lacks(test)
            if is_gone:
                yield Gone(test, self._folder / path, True)

    def find(self) -> List[Gone]:
        """What cannot be read is not gone."""
        gone: List[Gone] = []
        for file in sorted(self._folder.rglob(f"*{SUFFIX}")):
            name = file.relative_to(self._folder).as_posix()
            folder, _, stem = name[: -len(SUFFIX)].rpartition("/")
            with suppress(Error, OSError, SyntaxError):
                if _is_former(file):
                    self._former_files.setdefault(folder, []).append(stem)
                else:
                    gone += [Gone(test, file, False) for test in self._gone_from(name)]
        for folder, stems in self._former_files.items():
            with suppress(OSError, SyntaxError):
                gone += self._former_gone(folder, stems)
        return gone

    def remove(self, gone: List[Gone]) -> None:
        for test, file, is_former in gone:
            if not is_former:
                self._agent.ask("remove", str(file), test)
                continue
            try:
                file.unlink()
            except OSError as error:
                raise Error(f"cannot remove {file}: {error.strerror}") from None
        self._agent.ask("save")
        folders = {parent for each in gone for parent in each.file.parents}
        for folder in sorted(folders, reverse=True):
            if self._folder in folder.parents:
                with suppress(OSError):  # It is not empty.
                    os.rmdir(folder)
