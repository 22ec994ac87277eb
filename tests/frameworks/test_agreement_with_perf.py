"""record --sample against perf, on real packages. `make sample-proof` shows the figures.

perf watches the very run that xtrace records, so the two differ only by method and by chance. Both
count the time outside the kernel and the interpreter, by the innermost function. All JIT code
counts as one function, as does in each binary the code for which perf has no symbol.
"""

import functools
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
import stored_stacks
from harness import XTRACE, Trace, succeed

WORKLOADS = sorted(Path(__file__).with_name("workloads").glob("*.py"))
INTERPRETER = "[interpreter and xtrace]"
TOP = 10
MOST_POINTS = 5
LEAST_REACH = 0.95


@functools.cache
def has_packed_symbols(binary):
    """Only xtrace reads those, so such a binary counts as one function."""
    return Path(binary).is_file() and ".gnu_debugdata" in succeed("readelf", "-SW", binary).stdout


def function(name, binary):
    file = Path(binary).name
    if re.match(r"(lib)?python\d|libmcount", file):
        return INTERPRETER
    if not binary or re.fullmatch(r"perf-\d+\.map|anon", file):
        return "[jit]"
    if has_packed_symbols(binary):
        return file
    name = name.replace("__memmove_", "__memcpy_")  # two symbols for the same code
    is_nameless = name == "[unknown]" or name.startswith(file) or name.endswith("@plt")
    return f"{'[no symbol]' if is_nameless else name} in {file}"


def count_ours(samples):
    return Counter(
        function(*sample.functions[-1]) if sample.functions else INTERPRETER
        for sample in samples
        if not sample.in_kernel
    )


def count_perfs(pids, demangle):
    lines = succeed(
        "perf", "script", "-i", "perf.data", "-F", "pid,ip,sym,dso", "--no-demangle"
    ).stdout
    found = re.findall(r"^ *(\d+) +[0-9a-f]+ (.*) \((.*)\)$", lines, re.MULTILINE)
    places = Counter((symbol, binary) for pid, symbol, binary in found if int(pid) in pids)
    symbols = "".join(re.sub(r"@(?!plt).*", "", symbol) + "\n" for symbol, _ in places)
    counts = Counter()
    names = succeed(demangle, stdin=symbols).stdout.splitlines()
    for name, ((_, binary), count) in zip(names, places.items(), strict=True):
        counts[function(name, binary)] += count
    return counts


@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda path: path.stem)
def test_the_top_functions_agree_with_perf(python, workload, build_reader):
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    perf = "perf", "record", "-o", "perf.data", "--no-buildid", "-e", "task-clock:u", "-F", "1009"
    succeed(*perf, XTRACE, "record", "--sample", f"--python={python}", workload)
    assert Trace().gaps() == []
    samples = stored_stacks.read()
    ours = count_ours(samples)
    pids = {sample.thread.pid for sample in samples}
    perfs = count_perfs(pids, build_reader("demangle", "frameworks"))
    del ours[INTERPRETER], perfs[INTERPRETER]
    shares = {
        name: (100 * perfs[name] / perfs.total(), 100 * ours[name] / ours.total())
        for name, _ in perfs.most_common(TOP) + ours.most_common(TOP)
    }
    points = max(abs(one - other) for one, other in shares.values())
    native = [sample for sample in samples if sample.functions or sample.end == "cut"]
    reach = sum(sample.end != "cut" for sample in native) / len(native)
    size = Path("xtrace.data/stack-samples").stat().st_size

    print(f"\n{workload.stem}: {len(samples)} samples in {size / 1000:.0f} kB")
    print(f"{reach:.1%} of the {len(native)} in native code reach their frame or root")
    print(f"the largest difference is {points:.1f} points\n  perf  xtrace")
    for name, (one, other) in shares.items():
        print(f"{one:5.1f}%  {other:5.1f}%  {name[:100]}")
    assert points <= MOST_POINTS
    assert reach >= LEAST_REACH
