"""How much disk a trace takes, and how much memory a command."""

import sys
from pathlib import Path

from harness import XTRACE, succeed

KILOBYTE = 1024
MEGABYTE = 1024 * KILOBYTE


def disk_usage():
    return sum(path.stat().st_size for path in Path("xtrace.data").rglob("*") if path.is_file())


def peak_memory(*words):
    """Of an xtrace command, whose results go to the file "output"."""
    # A child's peak starts at its parent's size, so a small process runs it.
    code = """if True:
        import resource, subprocess, sys
        subprocess.run(sys.argv[1:], stdout=open("output", "w"), check=True)
        print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
        """
    return int(succeed(sys.executable, "-Sc", code, XTRACE, *words).stdout) * KILOBYTE
