"""Traces a real mpi4py job on two hosts, which are namespaces of this machine, and checks it.

usage: proof.py XTRACE FOLDER PREFIX...

Each PREFIX has mpiexec, and a Python with mpi4py. `make mpi-proof` runs this.
"""

import json
import os
import shutil
import sys
from pathlib import Path

from hosts import AHEAD, make_hosts, run

HERE = Path(__file__).resolve().parent
XTRACE, FOLDER, *PREFIXES = (Path(word).resolve() for word in sys.argv[1:])
RANKS, STEPS, CELLS, SLOW_RANK = 4, 40, 1000, 2


def launcher(prefix):
    mpiexec, enter = prefix / "bin/mpiexec", FOLDER / "enter"
    if "HYDRA" in run(mpiexec, "--version"):
        options = f"-launcher ssh -launcher-exec {enter} -hosts node1:2,node2:2"
        options += " -genv UCX_TLS tcp,self -genv FI_PROVIDER tcp -genvnone"
    else:
        options = f"--allow-run-as-root --prtemca plm_ssh_agent {enter} --host node1:2,node2:2"
        options += " --bind-to none --mca pml ob1 --mca btl tcp,self --mca mpi_yield_when_idle 1"
    return [enter, "node1", mpiexec, options, "-n", RANKS]


def read(command, job, *options):
    return json.loads(run(XTRACE, command, "-d", job, "--format=json", *options))


def check_counts(job):
    report = read("report", job)
    rows = {row["name"]: row for row in report["functions"]}
    assert report["complete"], report["gaps"]
    assert rows["update"]["calls"] == RANKS * STEPS * CELLS
    for name in "step", "mpi4py.MPI.Comm.isend", "mpi4py.MPI.Comm.allreduce":
        assert (rows[name]["calls"], rows[name]["ranks"]) == (RANKS * STEPS, RANKS)
    assert rows["load_block"]["slowest_rank"] == SLOW_RANK
    ranks = read("report", job, "--group-by=rank", "--sort=name", "-F", "update")
    assert [(row["rank"], row["host"], row["calls"]) for row in ranks["groups"]] == [
        (rank, f"node{1 + rank // 2}", STEPS * CELLS) for rank in range(RANKS)
    ]


def check_straggler(job):
    found = read("summary", job)["findings"][0]
    blamed = found["kind"], found.get("rank"), found.get("host"), found["name"]
    assert blamed == ("straggler", SLOW_RANK, "node2", "load_block"), found
    print(" ", found["text"])


def times_of(job, name, kind, options):
    """For each rank, the times at which the function was entered, or left."""
    rank_of = {each["process"]: each["rank"] for each in read("info", job)["processes"]}
    lines = run(XTRACE, "replay", "-d", job, "--format=json", "-F", name, "-D", 1, *options)
    times = [[] for _ in range(RANKS)]
    for event in map(json.loads, lines.splitlines()):
        if event["event"] == kind:
            times[rank_of[event["process"]]].append(event["time_ns"])
    assert [len(each) for each in times] == [STEPS] * RANKS
    return times


def shortest_flight(job, *options):
    """Between hosts, from the call that sends a message to the return of that which receives it."""
    sent = times_of(job, "mpi4py.MPI.Comm.isend", "enter", options)
    received = times_of(job, "mpi4py.MPI.Comm.recv", "exit", options)
    return min(
        end - start
        for rank in range(1, RANKS, 2)
        for start, end in zip(sent[rank], received[(rank + 1) % RANKS])
    )


def check_order(job):
    measured = json.loads(Path("clocks.json").read_text())
    assert measured["host"] == "node2"
    assert abs(measured["ahead"] - AHEAD) <= measured["error"]
    offset = f"--clock-offset=node2={measured['ahead']}ns+-{measured['error']}ns"
    stated = read("report", job, offset)["clocks"]["error_ns"]
    corrected = shortest_flight(job, offset)
    exact = shortest_flight(job, f"--clock-offset=node2={AHEAD}ns")
    uncorrected = shortest_flight(job)
    print(
        f"  shortest of {2 * STEPS} flights between hosts: "
        f"{corrected / 1e3:.0f} us with the measured offset (stated error {stated / 1e3:.0f} us), "
        f"{exact / 1e3:.0f} us with the true one, {uncorrected / 1e6:.0f} ms with none"
    )
    assert stated == measured["error"] and corrected >= -stated
    assert exact >= 0
    assert uncorrected < -AHEAD / 2, "the planted offset has not reached the trace"


def check_launcher_under_record(prefix, job):
    """One recording of mpiexec itself, with both ranks on its host."""
    command = [prefix / "bin/mpiexec", "-n 2", prefix / "bin/python", "ring.py 5 1 clocks.json"]
    consent = "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"
    consent += " PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe"
    run(FOLDER / "enter", "node1", consent, XTRACE, "record -d", job, "--", *command)
    rows = read("report", job, "--group-by=rank", "--sort=name", "-F", "update")["groups"]
    found = [(row["rank"], row["host"], row["calls"]) for row in rows]
    assert found == [(0, "node1", 5 * CELLS), (1, "node1", 5 * CELLS)], found


def main():
    FOLDER.mkdir(parents=True, exist_ok=True)
    os.chdir(FOLDER)
    shutil.copy(HERE / "ring.py", ".")
    make_hosts(2)
    for prefix in PREFIXES:
        for clock in "auto", "monotonic":
            job = FOLDER / f"{prefix.name}-{clock}"
            print(f"{prefix.name}, --clock {clock}:", flush=True)
            record = [XTRACE, "record", "-d", job, "--clock", clock, "--project", FOLDER]
            program = [prefix / "bin/python", "ring.py", STEPS, SLOW_RANK, "clocks.json"]
            run(*launcher(prefix), *record, "--", *program)
            check_counts(job)
            check_straggler(job)
            check_order(job)
        check_launcher_under_record(prefix, FOLDER / f"{prefix.name}-outside")
    print("The counts are exact, the straggler is named, and no message arrives before it is sent.")


main()
