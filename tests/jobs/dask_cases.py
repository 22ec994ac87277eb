"""xtrace.dask on real clusters of one host. Only `make test-dask` runs these."""

import asyncio
import os
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import cloudpickle
import pytest
import xtrace.dask
from distributed import Client, LocalCluster
from harness import wait_until, write

cloudpickle.register_pickle_by_value(sys.modules[__name__])


def leaf():
    pass


def work(times):
    for _ in range(times):
        leaf()
    return times


async def work_async(times):
    await asyncio.sleep(0.01)
    return work(times)


def calls(trace, name):
    """Of the function, and not of the region that has its name."""
    return sum(row.calls for row in trace.rows if row.kind == "python" and row.qualname == name)


def regions(trace):
    return {row.name: row.calls for row in trace.rows if row.kind == "region"}


def state(dask_worker):
    import distributed.worker

    return (
        xtrace.recording(),
        [name for name in os.listdir(dask_worker.local_directory) if "xtrace" in name],
        hasattr(distributed.worker._run_task, "__wrapped__"),
        os.environ.get("XTRACE_RANK"),
    )


def is_clean(client):
    return all(found == (None, [], False, None) for found in client.run(state).values())


def make_cluster(**options):
    local = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(n_workers=2, threads_per_worker=2, **local, **options)


# These two come first, or the workers of `cluster` would be children that they cannot record.
def test_workers_in_the_client_s_process_share_a_trace():
    with make_cluster(processes=False) as cluster, Client(cluster) as client:
        with xtrace.dask.record(client, "job") as recording:
            for worker in client.nthreads():
                client.submit(work, 3, workers=[worker], pure=False).result()
        assert is_clean(client)
    trace = recording.load()
    assert trace.complete and (calls(trace, "leaf"), regions(trace)) == (6, {"work": 2})
    assert list(recording.ranks.values()) == [0, 0]


def test_an_asynchronous_client():
    async def main():
        async with make_cluster(processes=False, asynchronous=True) as cluster:
            async with Client(cluster, asynchronous=True) as client:
                with pytest.raises(xtrace.Error, match="async with"):
                    xtrace.dask.record(client, "job").__enter__()
                async with xtrace.dask.record(client, "job") as recording:
                    await client.submit(work, 4)
        return recording.load()

    assert calls(asyncio.run(main()), "leaf") == 4


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with make_cluster(local_directory=str(tmp_path_factory.mktemp("scratch") / "%r")) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client, warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        client.wait_for_workers(2)
        yield client
        assert is_clean(client)


def test_each_task_is_a_region_with_its_key(client):
    with xtrace.dask.record(client, "job") as recording:
        futures = [*client.map(work, range(10)), client.submit(work_async, 5, key=("tail", 7))]
        assert client.gather(futures) == [*range(10), 5]
    trace = recording.load()
    assert trace.complete and calls(trace, "leaf") == 50
    assert regions(trace) == {"work": 10, "tail": 1}
    assert {e.text for e in trace.events() if e.event == "mark"} == {str(f.key) for f in futures}
    assert not [row.name for row in trace.rows if row.name.startswith(("distributed", "xtrace"))]
    assert sorted(recording.ranks.values()) == [0, 1]


def test_an_exception_keeps_the_trace_and_the_next_block_keeps_it_as_old(client):
    for times in 1, 2, 3:
        with pytest.raises(ZeroDivisionError), xtrace.dask.record(client, "job"):
            client.submit(lambda times: work(times) / 0, times).result()
    assert [calls(xtrace.load(name), "leaf") for name in ("job.old", "job")] == [2, 3]


def test_a_trace_of_many_pieces_arrives_whole(client):
    def scribble():
        for _ in range(20000):
            leaf(), xtrace.mark(os.urandom(500).hex())

    with xtrace.dask.record(client, "job") as recording:
        client.submit(scribble).result()
    assert max(path.stat().st_size for path in Path("job").glob("*/events")) > 8 << 20
    assert recording.load().complete and calls(recording.load(), "leaf") == 20000


def test_an_option_has_no_effect_only_if_it_has_none_anywhere(client):
    with pytest.warns(RuntimeWarning) as caught:
        with xtrace.dask.record(client, "job", "-A", "absent", arguments="*.work") as recording:
            client.submit(work, 11).result()
    assert [("absent" in str(w.message), "*.work" in str(w.message)) for w in caught] == [(1, 0)]
    assert [event.args for event in recording.load().events() if event.args] == [{"times": "11"}]


def test_mistakes_are_refused_before_the_block(client):
    write("mine/notes.txt", "keep me")
    for arguments, keywords, words in [
        (["job", "--no-such"], {}, "no-such"),
        (["mine"], {}, "is in the way"),
        (["mine/notes.txt/job"], {}, "cannot record into"),
        (["job"], {"parquet": "mine"}, "is there already"),
    ]:
        with pytest.raises(xtrace.Error, match=words):
            xtrace.dask.record(client, *arguments, **keywords).__enter__()
    assert os.listdir() == ["mine"] and os.listdir("mine") == ["notes.txt"]
    with xtrace.dask.record(client, "job") as recording:
        with pytest.raises(xtrace.Error, match="another"):
            xtrace.dask.record(client, "inner").__enter__()
        client.submit(work, 12).result()
    assert calls(recording.load(), "leaf") == 12


def gaps_of(recording):
    with pytest.warns(RuntimeWarning):
        trace = recording.load()
    assert not trace.complete
    return trace, "\n".join(gap.reason for gap in trace.gaps)


def test_a_worker_that_cannot_record_is_a_gap(client):
    def occupy(dask_worker):
        dask_worker.block = xtrace.record(f"{dask_worker.local_directory}/own").__enter__()

    busy, free = client.nthreads()
    client.run(occupy, workers=[busy])
    with pytest.warns(RuntimeWarning, match="cannot record"):
        with xtrace.dask.record(client, "job") as recording:
            client.submit(work, 13, workers=[free]).result()
    client.run(lambda dask_worker: dask_worker.block.__exit__(), workers=[busy])
    trace, gaps = gaps_of(recording)
    assert calls(trace, "leaf") == 13 and f"{busy} cannot record: a recording is on" in gaps


def test_a_worker_that_dies_is_a_gap_and_so_is_its_successor(client):
    (doomed, pid), (sound, _) = client.run(os.getpid).items()
    scratch = Path(client.run(lambda dask_worker: dask_worker.local_directory)[doomed])
    with pytest.warns(RuntimeWarning), xtrace.dask.record(client, "job") as recording:
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: doomed not in client.nthreads())
        client.wait_for_workers(2)
        client.submit(work, 14, workers=[sound]).result()
    trace, gaps = gaps_of(recording)
    assert calls(trace, "leaf") == 14 and "joined during the block" in gaps
    assert f"{doomed} lost its trace: it left the cluster" in gaps and not scratch.exists()


def test_workers_give_up_when_the_client_is_killed(client):
    source = """if True:
        import os, sys, distributed, xtrace.dask
        with xtrace.dask.record(distributed.Client(sys.argv[1]), "job"): os._exit(7)"""
    assert subprocess.run([sys.executable, "-c", source, client.scheduler.address]).returncode == 7
    wait_until(lambda: is_clean(client))
