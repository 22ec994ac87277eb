import os
import signal

import pytest

pytest.register_assert_rewrite("harness")

import harness  # noqa: E402


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(autouse=True)
def deadline():
    """Turns a hang into a failure."""
    signal.signal(signal.SIGALRM, lambda *unused: pytest.fail("the test hung"))
    signal.alarm(2 * harness.PATIENCE)
    yield
    signal.alarm(0)


@pytest.fixture
def python(request):
    return harness.interpreter(getattr(request, "param", "system"))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """CI installs everything that the tests can use, so there a skip is a failure."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("XTRACE_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"not run: {report.longrepr[2]}"
