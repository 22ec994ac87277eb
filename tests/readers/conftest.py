import functools
import os

import pytest
from harness import BUILD, ROOT, succeed

LIBRARIES = ["-ldw", "-lelf", "-lzstd", "-lz", "-llzma", "-liberty", "-lm", "-pthread"]


@pytest.fixture(scope="session")
def build_reader(tmp_path_factory):
    """Builds a C program of this folder that uses the reader, unless make sanitize has."""

    @functools.cache
    def build(name):
        if folder := os.environ.get("XTRACE_READERS"):
            return ROOT / folder / name
        program = tmp_path_factory.mktemp(name) / name
        sources = [ROOT / f"tests/readers/{name}.c", BUILD / "objects/utils.a"]
        succeed("gcc", "-D_GNU_SOURCE", f"-I{ROOT}", *sources, *LIBRARIES, "-o", program)
        return program

    return build
