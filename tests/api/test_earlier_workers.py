"""Processes that were running before xtrace.record() began."""

import pytest
from api import record_inside, run_script
from harness import Trace, on_pythons, write
from test_pytest_plugin import run_pytest


def check_gap(directory, verb):
    (gap,) = Trace(directory).gaps()
    assert f"began before the recording and {verb} during it" in gap


def test_pool_is_a_gap_only_when_it_is_used(python):
    source = """
        import multiprocessing, time, xtrace
        def leaf(): pass
        def meet(): barrier.wait()
        barrier = multiprocessing.Barrier(2)
        pool = multiprocessing.get_context("fork").Pool(2)
        for result in [pool.apply_async(meet) for unused in range(2)]: result.get()
        with xtrace.record("used"): pool.apply(leaf)
        with xtrace.record("idle"): leaf(), time.sleep(0.05)
        with xtrace.record("closed"): pool.close(), pool.join()
        """
    run_script(python, source)
    check_gap("used", "worked")
    assert Trace("idle").gaps() == []
    check_gap("closed", "ended")


@on_pythons("wheels")
def test_second_joblib_call(python):
    source = """
        import joblib, xtrace
        def leaf(): pass
        for name in "first", "second":
            with xtrace.record(name, "--no-libcall"):
                joblib.Parallel(2)(joblib.delayed(leaf)() for unused in range(6))
        """
    run_script(python, source)
    assert (Trace("first").calls()["leaf"], Trace("first").gaps()) == (6, [])
    check_gap("second", "worked")


def test_grandchild_that_computes_for_a_socket(python):
    write("serve.py", "import socket\ns = socket.socket(fileno=0)\n"
          "while s.recv(1): sum(range(10**6)), s.send(b'.')")  # fmt: skip
    source = """
        import socket, subprocess, sys, xtrace
        near, far = socket.socketpair()
        subprocess.Popen(f"{sys.executable} serve.py; true", shell=True, stdin=far)
        def ask(): near.send(b"."), near.recv(1)
        ask()
        with xtrace.record():
            for unused in range(5): ask()
        """
    run_script(python, source)
    check_gap("xtrace.data", "worked")


@pytest.mark.parametrize(
    "start",
    ["['cat']", "[sys.executable, '-uc', ECHO], env={'XTRACE_RUN': ''}"],
    ids=["not-python", "left-out"],
)
def test_child_that_would_not_be_traced_is_no_gap(python, start):
    source = f"""
        import subprocess, sys, xtrace
        ECHO = "import sys\\nfor line in sys.stdin: print(line)"
        child = subprocess.Popen({start}, stdin=-1, stdout=-1)
        with xtrace.record(): print(child.communicate(b"said")[0].strip())
        """
    assert record_inside(python, source).result.stdout == "b'said'\n"


def test_resource_tracker_is_no_gap(python):
    source = """
        import multiprocessing, time, xtrace
        multiprocessing.get_context("spawn").Lock()
        with xtrace.record(): multiprocessing.get_context("spawn").Lock(), time.sleep(0.2)
        """
    record_inside(python, source)


def test_budget_fails_only_for_the_test_that_uses_a_shared_pool(python):
    source = """
        import multiprocessing, pytest
        pytestmark = pytest.mark.xtrace_budget("*query", 1)
        def query(unused): pass
        @pytest.fixture(scope="session")
        def pool():
            with multiprocessing.Pool(1) as pool:
                pool.map(query, [0])
                yield pool
        def test_uses(pool): pool.map(query, range(30))
        def test_leaves_it(pool): query(0)
        """
    write("test_pool.py", source)
    failures = run_pytest(python, status=1).failures
    assert list(failures) == ["test_uses"]
    assert "began before the recording" in failures["test_uses"]
