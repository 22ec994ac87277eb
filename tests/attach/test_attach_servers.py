"""Real servers on loopback, under a bounded load that goes on while xtrace comes and goes."""

import concurrent.futures
import http.client
import socket
import threading

import pytest
from attaching import Attached, Process, needs_ptrace
from harness import PATIENCE, on_pythons, wait_until, write

pytestmark = needs_ptrace

REQUESTS = 150
CLIENTS = 3
MAX_BACKGROUND = 20000

FLASK = """
    import flask
    app = flask.Flask(__name__)
    @app.get("/counted/<int:n>")
    def counted(n): return str(n * n)
    @app.get("/other/<int:n>")
    def other(n): return str(n * n)
    """

FASTAPI = """
    import asyncio, fastapi
    app = fastapi.FastAPI()
    @app.get("/counted/{n}")
    async def counted(n: int):
        await asyncio.sleep(0)
        return n * n
    @app.get("/other/{n}")
    def other(n: int): return n * n
    """

SERVERS = {
    "gunicorn": (FLASK, f"gunicorn --workers=2 --timeout={PATIENCE} --bind=fd://{{}}", 2),
    "gunicorn-threads": (FLASK, "gunicorn --workers=2 --threads=3 --preload --bind=fd://{}", 2),
    "uvicorn": (FASTAPI, "uvicorn --log-level=warning --fd={}", 0),
}


def fetch(port, page, n):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    connection.request("GET", f"/{page}/{n}", headers={"Connection": "close"})
    response = connection.getresponse()
    assert (response.status, int(response.read())) == (200, n * n)
    connection.close()


def keep_busy(port, is_over):
    for n in range(MAX_BACKGROUND):
        if is_over.wait(0.005):
            break
        fetch(port, "other", n)


@on_pythons("wheels")
@pytest.mark.parametrize("name", SERVERS)
def test_every_request_is_answered_and_those_in_the_window_are_counted(python, name, tmp_path):
    source, command, workers = SERVERS[name]
    write("shop.py", source)
    is_over = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, fd = listener.getsockname()[1], listener.fileno()
        env = {"HOME": tmp_path, "XDG_RUNTIME_DIR": tmp_path}
        server = Process(
            python, "-m", *command.format(fd).split(), "shop:app", pass_fds=[fd], env=env
        )
    with concurrent.futures.ThreadPoolExecutor(CLIENTS + 1) as pool, server:

        def load(count):
            list(pool.map(fetch, [port] * count, ["counted"] * count, range(count)))

        background = pool.submit(keep_busy, port, is_over)
        load(10)
        wait_until(lambda: len(server.children()) >= workers)
        pids = server.children()
        for count in REQUESTS, REQUESTS // 2:
            with Attached(server.pid, "--children") as attached:
                load(count)
            load(10)
            assert attached.trace.calls()["shop.counted"] == count
            assert attached.trace.gaps() == []
        is_over.set()
        background.result()
        assert server.children() == pids
