import os
from pathlib import Path

import interpreters
import pytest


@pytest.fixture(scope="session")
def python():
    """The interpreter that has packages.txt. Their commands, such as py-spy, are beside it."""
    folder = os.environ.get("XTRACE_FRAMEWORKS") or interpreters.CACHE / "pythons/frameworks"
    path = Path(folder, "bin/python")
    if not path.exists():
        pytest.fail(f"{path} is missing; make test-frameworks installs it", pytrace=False)
    return interpreters.Interpreter("frameworks", path)
