"""Measures xtrace beside its peers, and prints the tables of doc/performance.md.

Times here are whole-process wall times, with the trace on disk. The commands of a comparison take
turns, so that a noisy machine treats them alike.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Optional, Union

import allocations
import interpreters
import lines
import servers
import steady
import truth
from common import (
    ENVIRONMENT,
    HERE,
    WORKLOADS,
    Command,
    Judge,
    environments,
    install_peer,
    print_table,
    slowdown,
    version_of,
)

PROGRAMS = HERE / "programs"


def run(command: Command, folder: Path) -> float:
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    subprocess.run(command, cwd=folder, env=ENVIRONMENT, check=True, stdout=quiet, stderr=quiet)
    return time.perf_counter() - start


def take_turns(
    commands: Mapping[str, Command], runs: int, folder: Optional[Path] = None
) -> dict[str, list[float]]:
    """Without a folder, every run gets an empty one."""
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            with tempfile.TemporaryDirectory() as scratch:
                times[name].append(run(command, folder or Path(scratch)))
    return times


def best_times(
    commands: Mapping[str, Command], runs: int, folder: Optional[Path] = None
) -> dict[str, float]:
    return {name: min(times) for name, times in take_turns(commands, runs, folder).items()}


def with_empty_cache(command: Command) -> Command:
    """For a run in an empty folder."""
    return ["sh", "-c", 'XDG_CACHE_HOME=$PWD exec "$@"', "sh", *command]


def native_calls(argument: int) -> int:
    """Of workloads/native.c: 2 * fib(N + 1) - 1 to fib, and one to main."""
    previous, current = 0, 1
    for _ in range(argument):
        previous, current = current, previous + current
    return 2 * current


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


class Bench(Judge):
    def __init__(self, xtrace: Path, runs: int, scratch: Path) -> None:
        super().__init__()
        self.xtrace = xtrace
        self.runs = runs
        self.scratch = scratch

    def steady(self) -> None:
        steady.run(self, self.xtrace, self.runs)

    def servers(self) -> None:
        servers.run(self, self.xtrace, 2 * self.runs + 1)

    def lines(self) -> None:
        lines.run(self, self.xtrace, 2 * self.runs + 3)

    def allocations(self) -> None:
        allocations.run(self, self.xtrace, self.runs // 2 + 1)

    def truth(self) -> None:
        truth.run(self, self.xtrace, 7 * self.runs)

    def tools(self, python: Path) -> dict[str, Command]:
        return {
            "untraced": [python],
            "no-libcall": [self.xtrace, "record", "--no-libcall", f"--python={python}"],
            "default": [self.xtrace, "record", f"--python={python}"],
            "cProfile": [python, "-m", "cProfile", "-o", "out.prof"],
        }

    def compare(self, python: Path, names: Sequence[str], *words: Union[str, Path]) -> list[float]:
        """The untraced seconds, and each tool's slowdown, after one round that fills the caches."""
        commands = {name: [*self.tools(python)[name], *words] for name in ["untraced", *names]}
        times = take_turns(commands, 1 + self.runs)
        plain = times["untraced"][1:]
        return [statistics.median(plain), *(slowdown(times[name][1:], plain) for name in names)]

    def viztracer(self, python: Path, workload: Path, saves: bool) -> float:
        """It takes seconds to save, so one run is enough. The buffer must hold every call."""
        code = f"import os, runpy, sys; sys.path.append({str(install_peer(python, 'viztracer'))!r})"
        code += "; from viztracer import VizTracer as V; v = V(4000000, ignore_c_function=True)"
        code += f"; v.start(); runpy.run_path({str(workload)!r}, run_name='__main__'); v.stop()"
        code += "; v.save('out.json')" if saves else "; os._exit(0)"
        return best_times({"": [python, "-c", code]}, 1 if saves else 3)[""]

    def workloads(self) -> None:
        for python in environments():
            rows = [["Workload", "Untraced", "`--no-libcall`", "Default", "cProfile"]]
            rows[0] += ["VizTracer, not saving", "VizTracer"]
            columns = []
            for workload in sorted(WORKLOADS.glob("*.py")):
                plain, *ratios = self.compare(
                    python, ["no-libcall", "default", "cProfile"], workload
                )
                ratios += [self.viztracer(python, workload, s) / plain for s in (False, True)]
                columns.append(ratios)
                rows.append(
                    [workload.stem, f"{plain * 1e3:.0f} ms", *(f"{r:.2f}×" for r in ratios)]
                )
            means = [statistics.geometric_mean(column) for column in zip(*columns)]
            rows.append(["geometric mean", "", *(f"{mean:.2f}×" for mean in means)])
            print_table(f"Whole runs on Python {version_of(python)}", rows)

    def waits(self) -> None:
        pythons = environments()
        workloads = sorted(WORKLOADS.glob("*.py"))
        rows = [["Python", *(workload.stem for workload in workloads), "Worst"]]
        for python in pythons:
            ratios = []
            for workload in workloads:
                plain = self.tools(python)["default"]
                commands = {
                    "off": [*plain, workload],
                    "on": [*plain[:2], "--waits", *plain[2:], workload],
                }
                times = take_turns(commands, 1 + 2 * self.runs)
                ratios.append(slowdown(times["on"][1:], times["off"][1:]))
            rows.append([version_of(python), *(f"{ratio:.2f}×" for ratio in ratios)])
            rows[-1].append(self.at_most(max(ratios), 1.1))
        print_table("`--waits`, against recording without it", rows)

    def programs(self) -> None:
        rows = [
            ["Program", "Python", "Untraced", "Default", "cProfile", "Share of cProfile's cost"]
        ]
        for python in environments():
            for program in sorted(PROGRAMS.glob("*.py")):
                plain, ours, theirs = self.compare(python, ["default", "cProfile"], program)
                share = (ours - 1) / (theirs - 1)
                rows.append([program.stem, version_of(python), f"{plain * 1e3:.0f} ms"])
                rows[-1] += [
                    f"{ours:.2f}×",
                    f"{theirs:.2f}×",
                    self.judge(f"{share:.2f}", "≤ 0.5", share <= 0.5),
                ]
        print_table("Real code", rows)

    def starting(self) -> None:
        rows = [
            [
                "Python",
                "`-c pass`",
                "`--no-libcall`",
                "Default",
                "Default, first run",
                "Importing scikit-image",
                "First `import polars, duckdb`, over a warm one",
            ]
        ]
        for python in environments():
            commands = {name: [*words, "-c", "pass"] for name, words in self.tools(python).items()}
            del commands["cProfile"]
            best = best_times(commands, 10 * self.runs)
            best |= best_times({"first": with_empty_cache(commands["default"])}, self.runs)
            rows.append([version_of(python), f"{best['untraced'] * 1e3:.0f} ms"])
            for name, most in (("no-libcall", 15), ("default", 30), ("first", 600)):
                added = (best[name] - best["untraced"]) * 1e3
                rows[-1].append(self.judge(f"+{added:.1f} ms", f"≤ {most}", added <= most))
            # Its packages load their modules when first asked for a function.
            imports = "from skimage import color, draw, filters, measure, morphology, transform; "
            imports += "color.rgb2gray, draw.line, filters.sobel, measure.label, transform.resize"
            plain, ratio = self.compare(python, ["default"], "-c", imports)
            rows[-1].append(f"{self.at_most(ratio, 1.6)} of {plain * 1e3:.0f} ms")
            rows[-1].append(self.first_import(python))
        print_table("Starting", rows)

    def first_import(self, python: Path) -> str:
        warm: Command = [*self.tools(python)["default"], "-c", "import polars, duckdb"]
        best = best_times({"warm": warm, "first": with_empty_cache(warm)}, 1 + self.runs)
        added = best["first"] - best["warm"]
        return self.judge(f"+{added:.2f} s", "≤ 1", added <= 1)

    def paused(self) -> None:
        rows = [["Python", "An empty hook", "`--paused`"]]
        for python in environments():
            headers = interpreters.Interpreter("", python).include
            flags = [
                "-O2",
                "-shared",
                "-fPIC",
                f"-I{headers}",
                "-o",
                f"{self.scratch}/empty_hook.so",
            ]
            subprocess.run(["gcc", str(HERE / "empty_hook.c"), *flags], check=True)
            code = f"import runpy; runpy.run_path({str(WORKLOADS / 'calls.py')!r})"
            commands: dict[str, Command] = {
                "empty": [python, "-c", f"import empty_hook; {code}", "34"],
                "paused": [*self.tools(python)["default"], "--paused", "-c", code, "34"],
            }
            times = take_turns(commands, self.runs, self.scratch)
            verdict = self.at_most(slowdown(times["paused"], times["empty"]), 1.05)
            rows.append(
                [
                    version_of(python),
                    f"{statistics.median(times['empty']):.2f} s",
                    verdict,
                ]
            )
        print_table("Paused, on 18 million calls", rows)

    def build_native(self, name: str, *extra: str) -> Path:
        program = self.scratch / name
        flags = ["-O2", "-fno-inline", "-fno-optimize-sibling-calls", *extra]
        subprocess.run(["gcc", *flags, WORKLOADS / "native.c", "-o", program], check=True)
        return program

    def values(self) -> None:
        command: Command = [sys.executable, HERE / "values.py", self.xtrace]
        table = subprocess.check_output(command, text=True)
        self.missed += table.count("MISSES")
        print(table, end="", flush=True)

    def native(self) -> None:
        if not shutil.which("uftrace"):
            print("\nuftrace is not installed; apt-get install uftrace installs it.")
            return
        program, calls = self.build_native("profiled", "-pg"), native_calls(33)
        tracers = {"xtrace": self.xtrace, "uftrace": Path("uftrace")}
        rows = [["", "xtrace", "uftrace", "Ratio"]]

        recordings: list[tuple[str, Command]] = [
            ("`-pg`", [program]),
            ("`-P fib`", ["-P", "fib", self.build_native("plain")]),
        ]
        for label, words in recordings:
            commands: dict[str, Command] = {
                "": [self.xtrace, "record", *words],
                ", `--clock sampled`": [self.xtrace, "record", "--clock", "sampled", *words],
                "uftrace": ["uftrace", "record", *words],
            }
            times = take_turns(commands, self.runs)
            for clock, most in zip(commands, (0.35, 0.15)):
                share = slowdown(times[clock], times["uftrace"])
                each = [statistics.median(times[name]) / calls * 1e9 for name in (clock, "uftrace")]
                verdict = self.judge(f"{share:.2f} of the time", f"≤ {most}", share <= most)
                rows.append(
                    [f"record, {label}{clock}", *(f"{n:.0f} ns a call" for n in each), verdict]
                )

        for path in tracers.values():
            run([path, "record", program], self.scratch)
        readings = [
            ("report", "report", 15),
            ("replay", "replay", 4),
            ("export --format perfetto", "dump --chrome", 4),
        ]
        for our_line, their_line, target in readings:
            commands = {
                "xtrace": [self.xtrace, *our_line.split()],
                "uftrace": ["uftrace", *their_line.split()],
            }
            label = our_line if our_line == their_line else f"`{our_line}`, `{their_line}`"
            best = best_times(commands, min(self.runs, 5), self.scratch)
            speed = best["uftrace"] / best["xtrace"]
            verdict = self.judge(f"{speed:.1f}× as fast", f"≥ {target}×", speed >= target)
            rows.append([label, *(f"{seconds:.2f} s" for seconds in best.values()), verdict])

        ours, theirs = (size_of(self.scratch / f"{name}.data") / calls for name in tracers)
        verdict = self.judge(f"{ours:.2f}", "≤ 4", ours <= 4)
        rows.append(["bytes a call", verdict, f"{theirs:.0f}", ""])
        print_table(f"Native calls, {calls / 1e6:.1f} million", rows)

    def peak_memory(self, command: Command) -> tuple[float, float]:
        """Megabytes and seconds. GNU time is small, so its child starts with no peak of ours."""
        output = self.scratch / "peak"
        seconds = run(["time", "-f", "%M", "-o", output, *command], self.scratch)
        return int(output.read_text()) / 1000, seconds

    def memory(self) -> None:
        if not shutil.which("time"):
            print("\nGNU time is not installed; apt-get install time installs it.")
            return
        program = self.build_native("profiled", "-pg")
        rows = [["Calls", "record", "report", "replay", "Perfetto export"]]
        for argument in (33, 38):
            calls = native_calls(argument)
            rows.append([f"{calls / 1e6:.0f} million"])
            readings = ["report"], ["replay"], ["export", "--format", "perfetto"]
            for words in (["record", str(program), str(argument)], *readings):
                peak, seconds = self.peak_memory([self.xtrace, *words])
                verdict = self.judge(f"{peak:.1f} MB", "≤ 100", peak <= 100)
                rows[-1].append(f"{verdict}, {seconds / calls * 1e9:.0f} ns a call")
        print_table("Peak memory and time", rows)


def main() -> int:
    parts = "steady truth lines workloads waits allocations programs servers starting".split()
    parts += ["paused", "native", "values", "memory"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("xtrace", type=Path, help="the xtrace executable")
    parser.add_argument("--only", choices=parts, action="append", help="default: every part")
    parser.add_argument("--runs", type=int, default=9, help="of each command (default: 9)")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.xtrace.resolve(), arguments.runs, Path(scratch))
        for part in arguments.only or parts:
            getattr(bench, part)()
    print(f"\nTargets missed: {bench.missed}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
