"""Recording a pytest session, or just the tests and blocks that have a budget."""

import collections
import contextlib
import os
from tempfile import TemporaryDirectory
from typing import Any, Counter, List

import pytest

# record() would import _recorder while a test's mocks are in place.
from . import Error, _recorder, record, recording  # noqa: F401
from ._pytest_names import region_name

_PACKAGES = "_pytest pytest pluggy xdist execnet __channelexec__ pytest_asyncio runpy xtrace"
_HARNESS = [
    "<module:__main__>",
    "<module:__channelexec__>",
    *(f"{name}.*" for name in _PACKAGES.split()),
]


def _record_options(config: "pytest.Config") -> List[str]:
    root = config.rootpath
    project = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    options = [f"--harness={pattern}" for pattern in _HARNESS]
    return [*options, f"--project={project}", *config.getini("xtrace_record_options")]


class Run:
    """What a region is recorded in: the recording that is on, or else one that close() deletes."""

    def __init__(self, config: "pytest.Config", name: str) -> None:
        self.name = name
        self.directory = ""
        self._config = config
        self._entered = contextlib.ExitStack()
        self._files = contextlib.ExitStack()

    def __enter__(self) -> None:
        self.directory = recording() or ""
        if not self.directory:
            folder = self._files.enter_context(TemporaryDirectory(prefix="xtrace-"))
            self.directory = os.path.join(folder, "data")
            self._entered.enter_context(record(self.directory, *_record_options(self._config)))

    def __exit__(self, *exception: object) -> None:
        self._entered.close()

    def close(self) -> None:
        self._files.close()


class Recording:
    """A pytest plugin. With any of the options, it records from the first test to the last."""

    def __init__(self, config: "pytest.Config") -> None:
        option = config.option
        self.is_of_session: bool = option.xtrace or option.xtrace_update or option.xtrace_check
        self._config = config
        self._session = contextlib.ExitStack()
        config.add_cleanup(self._session.close)
        # Whether another process of the recording may run the same test.
        self._is_shared: bool = getattr(config, "workerinput", {}).get("xtrace_is_shared", True)
        self._uses: Counter[str] = collections.Counter()

    def _start(self) -> None:
        config = self._config
        if self.is_of_session and not config.option.collectonly and not recording():
            directory = str(config.invocation_params.dir / config.option.xtrace_data)
            try:
                self._session.enter_context(record(directory, *_record_options(config)))
            except Error as error:
                raise pytest.UsageError(f"xtrace cannot record: {error}") from None
            self._is_shared = False

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        """Workers join the recording that they are started in."""
        self._start()

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["xtrace_is_shared"] = self._is_shared or self._config.option.dist == "each"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self) -> None:
        self._start()

    def pytest_sessionfinish(self) -> None:
        if not self._config.pluginmanager.has_plugin("dsession"):  # whose workers still run
            self._session.close()

    def new_run(self, test_id: str, is_judged: bool) -> Run:
        """Two regions of one name would be judged as one, so each gets its own."""
        name = region_name(test_id)
        if is_judged and self._is_shared and recording():
            name += f" (process {os.getpid()})"
        self._uses[name] += 1
        uses = self._uses[name]
        return Run(self._config, name if uses == 1 else f"{name} (run {uses})")
