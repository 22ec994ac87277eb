"""Runs a program under one tool, and prints the bytes that it allocated, had at most and retained.

The program's imports are done first. tracemalloc cannot see what libraries allocate as they load.
"""

import ast
import gc
import json
import subprocess
import sys
from pathlib import Path
from typing import Callable, Optional

Totals = tuple[Optional[int], int, int]


def under_tracemalloc(run: Callable[[], None]) -> Totals:
    import tracemalloc

    tracemalloc.start()
    run()
    retained, peak = tracemalloc.get_traced_memory()
    return None, peak, retained


def under_memray(run: Callable[[], None]) -> Totals:
    import memray

    with memray.Tracker("memray.bin", trace_python_allocators=True):
        # Its profile function has Python make an object for each frame, which it would count.
        sys.setprofile(None)
        run()
    reader = memray.FileReader("memray.bin")
    records = reader.get_allocation_records()
    allocated = sum(each.size for each in records if each.allocator != memray.AllocatorType.MUNMAP)
    retained = sum(each.size for each in reader.get_leaked_allocation_records())
    return allocated, reader.metadata.peak_memory, retained


def under_xtrace(run: Callable[[], None], command: str, option: str) -> Totals:
    import xtrace

    with xtrace.record("xtrace.data", option):
        run()
    totals = json.loads(subprocess.check_output([command, "report", "--format=json"]))["memory"]
    return totals["allocated_bytes"], totals["peak_bytes"], totals["retained_bytes"]


def main() -> None:
    program, tool, *words = sys.argv[1:]
    tree = ast.parse(Path(program).read_text())
    imports = [node for node in tree.body if isinstance(node, (ast.Import, ast.ImportFrom))]
    names: dict[str, object] = {}
    exec(compile(ast.Module(list(imports), []), program, "exec"), names)
    code = compile(tree, program, "exec")

    def run() -> None:
        exec(code, names)
        gc.collect()

    gc.collect()
    print(json.dumps(globals()[f"under_{tool}"](run, *words)))


if __name__ == "__main__":
    main()
