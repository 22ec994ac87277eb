"""Running xtrace, and reading what it says."""

import collections
import functools
import json
import os
import platform
import signal
import subprocess
import textwrap
import time
from pathlib import Path

import interpreters
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("XTRACE_BUILD", "build")
XTRACE = BUILD / "bin/xtrace"

# Only a hang takes this long.
PATIENCE = 120

NOBODY = 65534

CPU = platform.machine()

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")

find_interpreter = functools.cache(interpreters.find)


def by_cpu(**choices):
    """As in by_cpu(x86_64="call f", aarch64="bl f")."""
    return choices[CPU]


def only_on(cpu, reason):
    """Marks a test of something that other CPUs lack. CI allows this one kind of skip."""
    return pytest.mark.skipif(CPU != cpu, reason=f"only on {cpu}: {reason}")


def interpreter(name):
    found = find_interpreter(name)
    if not found:
        script = "install-pythons" if name in interpreters.NAMES else "install-packages"
        pytest.skip(f"Python {name} is not installed; tests/{script} installs it")
    return found


def on_pythons(*names):
    """Runs a test on these interpreters, or on all; without this it runs on the system's."""
    return pytest.mark.parametrize("python", names or interpreters.NAMES, indirect=True)


def as_nobody(user=NOBODY):
    """Put before a command."""
    return ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]


def since(first):
    return interpreters.NAMES[interpreters.NAMES.index(first) :]


def write(name, text):
    path = Path(name).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def run(*command, stdin="", env=None, **options):
    """Runs a command in a session of its own, which is killed if it hangs."""
    process = subprocess.Popen(
        [str(word) for word in command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        env={**os.environ, **(env or {})},
        start_new_session=True,
        **options,
    )
    try:
        out, err = process.communicate(stdin, PATIENCE)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        raise
    return subprocess.CompletedProcess(command, process.returncode, out, err)


def succeed(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def xtrace(*words, **options):
    return run(XTRACE, *words, **options)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


def build(name, source, *flags, compiler="gcc"):
    """Compiles C, or C++ for a name that ends in .cc. With -shared the result is a library."""
    path = write(name, source)
    if path.suffix == ".cc":
        compiler = {"gcc": "g++", "clang": "clang++"}[compiler]
    output = path.with_suffix(".so" if "-shared" in flags else "")
    succeed(compiler, "-g", "-w", "-fPIC", "-pthread", path, "-o", output, *flags)
    return output


MARKS_BEFORE = {"inherited": "^", "resume": ">"}
MARKS_AFTER = {"raised": "!", "suspend": "~", "unfinished": "?"}


def marks(event, table):
    return "".join(mark for flag, mark in table.items() if event.get(flag))


class Trace:
    """A data directory. Each way of reading it also checks what must hold for every trace."""

    def __init__(self, directory="xtrace.data", result=None):
        self.directory = directory
        self.result = result
        # When collections happen depends on all that was allocated before.
        self.hidden_kind = "gc"

    def read(self, command, *options):
        return succeed(XTRACE, command, "-d", self.directory, *options).stdout

    def replay(self, *options):
        """The text, less the tracer's own work, which a busy machine can make long anywhere."""
        lines = self.read("replay", *options).splitlines(keepends=True)
        return "".join(line for line in lines if not line.endswith("/* xtrace's own work */\n"))

    def report(self, *options):
        report = json.loads(self.read("report", "--format=json", *options))
        rows = report["groups"] if "group_by" in report else report["functions"]
        if "--top" not in options:
            assert sum(row["self_ns"] for row in rows) == report["total_ns"]
        return report

    def functions(self, *options):
        return [
            row for row in self.report(*options)["functions"] if row["kind"] != self.hidden_kind
        ]

    def rows(self, *options):
        return {row["name"]: row for row in self.functions(*options)}

    def calls(self, *options, key="name"):
        counts = collections.Counter()
        for row in self.functions(*options):
            counts[row[key]] += row["calls"]
        return counts

    def info(self, *options):
        return json.loads(self.read("info", "--format=json", *options))

    def refusals(self):
        return {r["name"]: r["reason"] for p in self.info()["patches"] for r in p["refused"]}

    def gaps(self):
        return [gap["reason"] for gap in self.report()["gaps"]]

    def events(self, *options):
        lines = self.read("replay", "--format=json", *options).split("\n")[:-1]
        events = [json.loads(line) for line in lines]
        stacks = collections.defaultdict(list)
        for event in events:
            stack = stacks[0 if "--awaits" in options else event["tid"]]
            if event["event"] == "exit":
                assert stack.pop() == event["id"]
            assert event["depth"] == len(stack)
            if event["event"] == "enter":
                stack.append(event["id"])
        assert not any(stacks.values())
        times = [event["time_ns"] for event in events]
        assert times == sorted(times) or "--awaits" in options
        return [event for event in events if event.get("kind", "") != self.hidden_kind]

    def trees(self, *options):
        """Each thread's calls, as in "main(load(parse!) save?)", in the order the threads began.

        Marks before a name: ^ inherited, > resumed. After: ! raised, ~ suspended, ? unfinished.
        """
        stacks = collections.defaultdict(lambda: [[]])
        for event in self.events(*options):
            stack = stacks[event["tid"]]
            if event["event"] == "enter":
                stack.append([marks(event, MARKS_BEFORE) + event["name"]])
            elif event["event"] == "mark":
                stack[-1].append(repr(event["text"]))
            elif event["event"] == "exit":
                name, *inner = stack.pop()
                inside = f"({' '.join(inner)})" if inner else ""
                stack[-1].append(name + inside + marks(event, MARKS_AFTER))
        return [" ".join(stack[0]) for stack in stacks.values()]

    def tree(self, *options):
        (only,) = self.trees(*options)
        return only


def record(*words, status=0, **options):
    """Records a command that must end with `status`, and lose nothing."""
    result = xtrace("record", *words, **options)
    assert result.returncode == status, result.stdout + result.stderr
    trace = Trace(result=result)
    assert "xtrace:" not in result.stderr
    assert trace.gaps() == []
    return trace


def python_home(python):
    return {"PYTHONHOME": python.evaluate("sys.prefix")}


def record_python(python, source, *words, **options):
    """Records a script's Python and instrumented calls."""
    script = write("script.py", source)
    return record("--no-libcall", *words, f"--python={python}", script, **options)


def record_default(python, source, *words, **options):
    """Records a script in the default mode, which has C functions under their Python names."""
    return record(*words, f"--python={python}", write("script.py", source), **options)


def record_without_writable_code(*words, command):
    source = """
        #include <sys/prctl.h>
        #include <unistd.h>
        int main(int argc, char **argv) {
            if (prctl(65 /* PR_SET_MDWE */, 1, 0, 0, 0)) return 77;
            execv(argv[1], argv + 1);
        }
        """
    result = xtrace("record", *words, build("deny.c", source), *command)
    if result.returncode == 77:
        pytest.skip("this kernel cannot forbid writable code")
    return result


def run_on_small_disk(size, *command):
    """Mounts a file system of that size on small/, and afterwards copies small/data out of it."""
    os.mkdir("small")
    unshare = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = f"mount -t tmpfs -o size={size} tmpfs small"
    if run(*unshare, mount).returncode:
        pytest.skip("a small file system cannot be mounted here")
    script = f'{mount}; "$@"; status=$?; cp -r small/data xtrace.data; exit $status'
    return run(*unshare, script, "sh", *command)


def check_wrong_cache_only_costs_time(check, pattern, offset):
    """check(env) records something that caches one file like `pattern`, with data at `offset`."""
    env = {"XDG_CACHE_HOME": os.path.abspath("cache")}
    check(env)
    (cached,) = Path("cache/xtrace/plans").glob(pattern)
    good, inode = cached.read_bytes(), cached.stat().st_ino
    check(env)
    assert cached.stat().st_ino == inode
    flipped = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in (0, offset)]
    for bad in (b"", good[:-1], good[:-8], *flipped):
        cached.write_bytes(bad)
        check(env)
        assert cached.read_bytes() == good
    cached.chmod(0o666)
    check(env)
    assert cached.stat().st_mode & 0o777 == 0o600
    check({"XDG_CACHE_HOME": str(write("a-file", ""))})


LOADER = by_cpu(x86_64="/lib64/ld-linux-x86-64.so.2", aarch64="/lib/ld-linux-aarch64.so.1")

# A fork that libc does not know of.
RAW_FORK = by_cpu(x86_64="syscall(SYS_fork)", aarch64="syscall(SYS_clone, 17, 0, 0, 0, 0)")

# Marks the places that indirect branches may reach. On aarch64 it also signs return addresses.
BRANCH_PROTECTION = by_cpu(x86_64="-fcf-protection", aarch64="-mbranch-protection=standard")

STYLES = {
    "pg": ["-pg"],
    **by_cpu(
        x86_64={"fentry": ["-pg", "-mfentry"]}, aarch64={"signed": ["-pg", BRANCH_PROTECTION]}
    ),
    "cyg": ["-finstrument-functions"],
}

# Put before a C program: KEEP a function from being inlined, give one an EFFECT.
KEEP = """#define KEEP __attribute__((noinline))
#define EFFECT asm volatile("nop;nop;nop;nop" ::: "memory")
"""


PATCHED = {
    "patched": [],
    "nops": ["-fpatchable-function-entry=5"],
    **by_cpu(x86_64={}, aarch64={"guarded": [BRANCH_PROTECTION]}),
}
