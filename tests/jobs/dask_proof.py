"""Records a Dask cluster on three hosts that share no scratch disk, and checks the result.

node1 has the scheduler, the client and a worker. node2's clock is ahead. node3 is the straggler.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import warnings
from pathlib import Path

import dask.dataframe
import distributed
import duckdb
import hosts
import xtrace.dask
from xtrace._files import COMMAND

SCRIPT = Path(__file__).resolve()
HOSTS = ["node1", "node2", "node3"]
SCHEDULER = "tcp://10.0.0.1:8786"
TASKS, STEPS, HOPS = 20, 5000, 60


def step():
    pass


def crunch(number):
    for _ in range(STEPS):
        step()
    time.sleep(0.15 if socket.gethostname() == "node3" else 0.02)
    return number


def relay(count):
    xtrace.mark(f"received {count}")
    xtrace.mark(f"sent {count + 1}")
    return count + 1


def run_client():
    with distributed.Client(SCHEDULER) as client:
        client.wait_for_workers(len(HOSTS), timeout=hosts.PATIENCE)
        with xtrace.dask.record(client, "job", parquet="calls"):
            client.gather(
                [
                    client.submit(crunch, number, workers=[host], pure=False)
                    for number in range(TASKS)
                    for host in HOSTS
                ]
            )
            count = 0
            for hop in range(HOPS):
                count = client.submit(relay, count, workers=[HOSTS[hop % len(HOSTS)]])
            assert count.result() == HOPS

        # Here the workers can all see the files, as a cluster's would on shared storage.
        calls = dask.dataframe.read_parquet(os.path.abspath("calls"))
        sums = calls.groupby("name")[["is_call", "self_ns"]].sum().compute()
        Path("by-dask.json").write_text(sums.astype("int64").to_json(orient="split"))


def run_cluster():
    enter = hosts.make_hosts(len(HOSTS))
    cli = f"{sys.executable} -m dask"
    commands = [("node1", f"{cli} scheduler --host 10.0.0.1 --no-dashboard")]
    for host in HOSTS:
        options = f"--name {host} --nthreads 2 --no-nanny --no-dashboard --local-directory local"
        commands.append((host, f"{cli} worker {SCHEDULER} {options}"))
    with open("cluster.log", "w") as log:
        # They end with this process, which is the first of its PID namespace.
        for host, command in commands:
            subprocess.Popen([enter, host, command], stdout=log, stderr=log)
    hosts.run(enter, "node1", f"{sys.executable} {SCRIPT} --client")


def read(command, *options):
    return json.loads(hosts.run(COMMAND, command, "-d", "job", "--format=json", *options))


def check_counts():
    trace = xtrace.load("job")
    counts = {(row.kind, row.name): row.calls for row in trace.rows}
    assert trace.complete, trace.gaps
    assert counts["python", "step"] == len(HOSTS) * TASKS * STEPS
    assert counts["region", "crunch"] == counts["python", "crunch"] == len(HOSTS) * TASKS
    assert counts["region", "relay"] == counts["python", "relay"] == HOPS
    groups = read("report", "--group-by=host", "-F", "step")["groups"]
    assert {row["name"]: row["calls"] for row in groups} == dict.fromkeys(HOSTS, TASKS * STEPS)
    assert not list(Path("disks").rglob("xtrace*"))
    print(f"counts: {counts['python', 'step']} calls of step, exact; the workers keep nothing")


def check_straggler():
    (text,) = [each["text"] for each in read("summary")["findings"] if each["kind"] == "straggler"]
    assert "node3" in text and "crunch" in text, text
    assert "__main__.py" not in " ".join(row.file for row in xtrace.load("job").rows)
    print(f"straggler: {text}")


def shortest_hop(**options):
    events = xtrace.load("job", **options).events()
    times = {event.text: event.time_ns for event in events if event.event == "mark"}
    return min(times[f"received {hop}"] - times[f"sent {hop}"] for hop in range(1, HOPS))


def check_clocks():
    lines = re.findall(r"(\w+)=(-?\d+)ns \+-(\d+)ns", Path("job/clock-offsets").read_text())
    assert sorted(host for host, _, _ in lines) == HOSTS
    for host, ahead, error in lines:
        wrong = int(ahead) - (hosts.AHEAD if host == "node2" else 0)
        print(f"clock of {host}: wrong by {wrong / 1e3:.0f} us, of {int(error) / 1e3:.0f} stated")
        assert abs(wrong) <= int(error)
    error = read("report")["clocks"]["error_ns"]
    aligned, raw = shortest_hop(), shortest_hop(clock_offsets=dict.fromkeys(HOSTS, 0))
    print(f"shortest hop: {aligned / 1e6:.2f} ms, stated error {error / 1e6:.2f} ms")
    print(f"without the offsets: {raw / 1e6:.2f} ms")
    assert aligned >= -error > raw


def check_query():
    by_report = {}
    for row in read("report")["functions"]:
        calls, spent = by_report.get(row["name"], (0, 0))
        by_report[row["name"]] = calls + row["calls"], spent + row["self_ns"]
    query = "select name, sum(is_call::int), sum(self_ns) from 'calls/*/*.parquet' group by name"
    by_duckdb = {name: tuple(sums) for name, *sums in duckdb.sql(query).fetchall()}
    frame = json.loads(Path("by-dask.json").read_text())
    assert by_report == by_duckdb == dict(zip(frame["index"], map(tuple, frame["data"])))
    print(f"query: DuckDB, Dask and report agree on the calls and times of {len(by_report)} names")


if sys.argv[1] == "--client":
    run_client()
else:
    shutil.rmtree(sys.argv[1], ignore_errors=True)
    os.makedirs(sys.argv[1])
    os.chdir(sys.argv[1])
    run_cluster()
    warnings.filterwarnings("ignore", ".* hosts are aligned")
    for check in check_counts, check_straggler, check_clocks, check_query:
        check()
