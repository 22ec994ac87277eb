"""Recording a pytest session, or each test or block that is judged by itself."""

import collections
import contextlib
import os
from tempfile import TemporaryDirectory
from typing import Any, Counter, Iterator, List, Optional

import pytest

# record() would import _recorder while a test's mocks are in place.
from . import Error, _recorder, _runtime, record, recording  # noqa: F401
from ._pytest_names import region_name

_PACKAGES = "_pytest pytest pluggy xdist execnet __channelexec__ pytest_asyncio runpy xtrace"
_HARNESS = [
    "<module:__main__>",
    "<module:__channelexec__>",
    *(f"{name}.*" for name in _PACKAGES.split()),
]

# When it is empty, children are left out of the recording.
_RUN_VARIABLE = "XTRACE_RUN"


def _record_options(config: "pytest.Config") -> List[str]:
    root = config.rootpath
    project = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    options = [f"--harness={pattern}" for pattern in _HARNESS]
    return [*options, f"--project={project}", *config.getini("xtrace_record_options")]


def _join(run_folder: str) -> None:
    _runtime.load()
    problem = _runtime.begin(run_folder)
    if problem:
        raise Error(problem)


class Run:
    """What a region is recorded in: the recording that is on, or else one that close() deletes.

    In a recording of its own, what another test lost or left running cannot touch its verdict.
    """

    def __init__(self, config: "pytest.Config", name: str) -> None:
        self.name = name
        self.directory = ""
        self.is_temporary = False
        self._config = config
        self._entered = contextlib.ExitStack()
        self._files = contextlib.ExitStack()

    def __enter__(self) -> None:
        self.directory = recording() or ""
        self.is_temporary = not self.directory
        if self.is_temporary:
            folder = self._files.enter_context(TemporaryDirectory(prefix="xtrace-"))
            self.directory = os.path.join(folder, "data")
            try:
                self._entered.enter_context(record(self.directory, *_record_options(self._config)))
            except Error as error:
                raise pytest.fail.Exception(f"xtrace cannot record: {error}", False) from None

    def __exit__(self, *exception: object) -> None:
        self._entered.close()

    def close(self) -> None:
        self._files.close()


class Recording:
    """A pytest plugin. With --xtrace, it records from the first test to the last."""

    def __init__(self, config: "pytest.Config") -> None:
        self._config = config
        self._session = contextlib.ExitStack()
        config.add_cleanup(self._session.close)
        self._uses: Counter[str] = collections.Counter()

        from_controller = getattr(config, "workerinput", {})
        self._run_folder: Optional[str] = from_controller.get("xtrace_run_folder")
        # Whether another process of the recording may run the same test.
        self._is_shared: bool = from_controller.get("xtrace_is_shared", True)
        if self._run_folder:
            os.environ.pop(_RUN_VARIABLE, None)

    def _start(self) -> None:
        config = self._config
        if not config.option.xtrace or config.option.collectonly or recording():
            return
        try:
            # A worker on another machine records for itself.
            if self._run_folder and os.path.isdir(self._run_folder):
                _join(self._run_folder)
                return
            directory = config.invocation_params.dir / config.option.xtrace_data
            session = self._session.enter_context(record(directory, *_record_options(config)))
        except Error as error:
            raise pytest.UsageError(f"xtrace cannot record: {error}") from None
        assert session._recorder
        self._run_folder = session._recorder.run_folder
        self._is_shared = False

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        """Workers start untraced, and join later: their start-up would dwarf the tests."""
        self._start()
        if self._run_folder:
            self._session.enter_context(pytest.MonkeyPatch.context()).setenv(_RUN_VARIABLE, "")

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["xtrace_run_folder"] = self._run_folder
        node.workerinput["xtrace_is_shared"] = self._is_shared or self._config.option.dist == "each"

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self) -> Iterator[None]:
        self._start()
        yield

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self._session.close()

    def new_run(self, test_id: str, is_judged: bool) -> Run:
        """Two regions of one name would be judged as one, so each gets its own."""
        name = region_name(test_id)
        if is_judged and self._is_shared and recording():
            name += f" (process {os.getpid()})"
        self._uses[name] += 1
        uses = self._uses[name]
        return Run(self._config, name if uses == 1 else f"{name} (run {uses})")
