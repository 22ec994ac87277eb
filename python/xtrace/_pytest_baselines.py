"""The folder of baselines, in a session that checks, updates or prunes it."""

import inspect
from pathlib import Path
from typing import Any, List
from zlib import crc32

import pytest

from ._error import Error
from ._pytest_collection import Collection, id_of
from ._pytest_names import baseline_path, former_path, module_of, region_name
from ._pytest_prune import Pruner
from ._pytest_recording import Recording
from ._pytest_summary import Outcome

_OUTCOME = "xtrace_outcome"


def _source_of(item: "pytest.Item") -> List[str]:
    """The file, name and line of the test's function. A doctest has a fingerprint instead."""
    examples = getattr(getattr(item, "dtest", None), "examples", None)
    if examples:
        text = "".join(example.source for example in examples)
        return ["", "", str(crc32(text.encode("utf-8", "surrogatepass")))]
    code = getattr(inspect.unwrap(getattr(item, "function", id)), "__code__", None)
    return [code.co_filename, code.co_name, str(code.co_firstlineno)] if code else ["", "", "0"]


class Baselines:
    """A pytest plugin."""

    def __init__(self, config: "pytest.Config", recording: Recording, folder: Path) -> None:
        option = config.option
        if option.xtrace_update and option.xtrace_check:
            raise pytest.UsageError("give --xtrace-update or --xtrace-check, not both")
        if not option.xtrace_update and not folder.is_dir():
            raise pytest.UsageError(
                f"there are no baselines in {folder}; make them with --xtrace-update"
            )
        self.mode = "update" if option.xtrace_update else "check" if option.xtrace_check else ""
        self._config = config
        self._recording = recording
        self._folder = folder
        self._collection = Collection(config)
        config.pluginmanager.register(self._collection, "xtrace-collection")
        self.outcome = Outcome([], [])

    def describe(self, item: "pytest.Item") -> List[str]:
        """The words from JUDGE_MODE on, in cmds/pytest_judge.h."""
        test = id_of(item)
        is_whole = self.mode == "update" and self._collection.modules[module_of(test)].is_whole()
        return [
            self.mode,
            region_name(test),
            f"{self._folder}/{baseline_path(module_of(test))}",
            f"{self._folder}/{former_path(test)}",
            "1" if is_whole else "",
            *_source_of(item),
        ]

    def _prune(self) -> None:
        agent = self._recording.agent()
        pruner = Pruner(agent, self._collection, self._config.rootpath, self._folder)
        gone = pruner.find()
        if self._config.option.xtrace_prune:
            pruner.remove(gone)
        self.outcome.gone.extend(each.test for each in gone)

    def pytest_collection_finish(self) -> None:
        """Each of xdist's workers collects all the tests, and its controller none."""
        if getattr(self._config, "workerinput", {}).get("workerid", "gw0") == "gw0":
            try:
                self._prune()
            except Error as error:
                self.outcome.errors.append(str(error))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        for own, more in zip(self.outcome, getattr(node, "workeroutput", {}).get(_OUTCOME, ())):
            own.extend(more)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: "pytest.Session") -> None:
        if self.mode == "update" and self._recording.has_agent():
            try:
                self._recording.agent().ask("save")
            except Error as error:
                self.outcome.errors.append(f"some baselines are not stored: {error}")
        getattr(self._config, "workeroutput", {})[_OUTCOME] = list(self.outcome)
        if self.outcome.errors and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
