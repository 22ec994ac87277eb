"""Recording a pytest session, or each test or block that is judged by itself."""

import collections
import contextlib
import os
from pathlib import Path
from typing import Any, Counter, Iterator, List, Optional

import pytest

from . import Error, _runtime, record, recording
from ._pytest_agent import Agent
from ._pytest_names import region_name
from ._pytest_run import Run, join

_PACKAGES = (
    "_pytest pytest pluggy xdist execnet __channelexec__ pytest_asyncio coverage runpy xtrace"
)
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


class Recording:
    """A pytest plugin. With --xtrace, it records from the first test to the last."""

    def __init__(self, config: "pytest.Config", baselines: Path) -> None:
        self._config = config
        self._baselines = baselines
        self._session = contextlib.ExitStack()
        config.add_cleanup(self._session.close)
        self._options = _record_options(config)
        self._agent: Optional[Agent] = None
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
                join(self._run_folder)
                return
            here = str(config.invocation_params.dir).replace("%", "%%")
            directory = os.path.join(here, config.option.xtrace_data)
            session = self._session.enter_context(record(directory, *self._options))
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

    def agent(self) -> Agent:
        """The first call should come before any test's fixtures."""
        if not self._agent:
            with contextlib.suppress(Error):  # which each test will report
                _runtime.load()
            self._agent = Agent(str(self._config.rootpath), str(self._baselines))
            self._config.add_cleanup(self._agent.close)
        return self._agent

    def has_agent(self) -> bool:
        return self._agent is not None

    def new_run(self, test_id: str, is_judged: bool, has_sites: bool, has_memory: bool) -> Run:
        """Two regions of one name would be judged as one, so each gets its own."""
        name = region_name(test_id)
        if is_judged and self._is_shared and recording():
            name += f" (process {os.getpid()})"
        self._uses[name] += 1
        uses = self._uses[name]
        options = ["--call-sites", *self._options] if has_sites else self._options
        # For a profiler, PyTorch takes longer, and the nvtx package makes more calls.
        options = ["--no-frameworks", *options] if is_judged else options
        options = ["--memory-step=1", *options] if has_memory else options
        return Run(self.agent(), options, name if uses == 1 else f"{name} (run {uses})")
