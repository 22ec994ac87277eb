"""A real server: gunicorn with forked workers and a Flask app, on loopback."""

import collections
import concurrent.futures
import http.client
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import PATIENCE, XTRACE, Trace, on_pythons, run, write

REQUESTS = 400
CLIENTS = 4

APP = """
    import os
    import flask
    app = flask.Flask(__name__)
    @app.get("/square/<int:n>")
    def square(n):
        return f"{n * n} {os.getpid()}"
    """


def fetch(port, n):
    """Returns the pid of the worker that answered."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    connection.request("GET", f"/square/{n}", headers={"Connection": "close"})
    response = connection.getresponse()
    square, pid = map(int, response.read().split())
    connection.close()
    assert (response.status, square) == (200, n * n)
    return pid


@on_pythons("wheels")
@pytest.mark.parametrize(
    "options",
    [["--max-requests=90"], ["--preload", "--threads=3"]],
    ids=["recycled-workers", "preloaded-with-threads"],
)
def test_gunicorn_answers_every_request_and_each_is_counted(python, options):
    if run(python, "-c", "import flask, gunicorn").returncode:
        pytest.skip("flask and gunicorn are not installed; tests/install-packages installs them")
    write("shop.py", APP)

    # Requests wait in this socket's queue until there is a worker, so nothing has to be polled.
    with socket.create_server(("127.0.0.1", 0)) as listener, open("errors", "w") as errors:
        port = listener.getsockname()[1]
        server = subprocess.Popen(
            [XTRACE, "record", f"--python={python}", "-m", "gunicorn", "shop:app", *options]
            + ["--workers=2", f"--timeout={PATIENCE}", f"--bind=fd://{listener.fileno()}"],
            pass_fds=[listener.fileno()],
            stderr=errors,
            env={**os.environ, "HOME": os.getcwd(), "XDG_RUNTIME_DIR": os.getcwd()},
            start_new_session=True,
        )
    try:
        with concurrent.futures.ThreadPoolExecutor(CLIENTS) as pool:
            answers = collections.Counter(pool.map(fetch, [port] * REQUESTS, range(REQUESTS)))
        server.terminate()
        assert server.wait(PATIENCE) == 0
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGKILL)
            server.wait()

    trace = Trace()
    assert "xtrace:" not in Path("errors").read_text()
    assert trace.gaps() == []
    assert trace.calls()["shop.square"] == REQUESTS
    assert {pid: trace.calls("--pid", pid)["shop.square"] for pid in answers} == answers
