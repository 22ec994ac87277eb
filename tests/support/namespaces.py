"""Running commands in PID namespaces of their own."""

import pytest
from harness import run

# To put before a command. With the first, children may have namespaces too.
MAY_UNSHARE = ["unshare", "--map-root-user"]
AS_PROCESS_1 = [*MAY_UNSHARE, "--pid", "--fork", "--kill-child", "--mount-proc"]

# For a Python script. After it, the next child is process 1 of a new namespace.
UNSHARE = "import ctypes; unshare = lambda: ctypes.CDLL(None).unshare(0x20000000)\n"


@pytest.fixture(autouse=True, scope="module")
def needs_namespaces():
    if run(*AS_PROCESS_1, "true").returncode:
        pytest.skip("PID namespaces cannot be made here")
