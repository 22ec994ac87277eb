"""xtrace.dask against a stand-in for a cluster. `make test-dask` has real ones."""

import os

from api import run_script
from harness import Trace, write

CLUSTER = """
    import inspect, types
    class Scheduler:
        workers = {"near": {"name": 0}, "bare": {"name": 1}}
        async def ncores(self): return self.workers
        async def events(self, topic): return []
        async def identity(self, n_workers): return {"workers": self.workers}
    class Client:
        id, asynchronous, scheduler = "client", True, Scheduler()
        async def run(self, function, *arguments, workers=["near"], on_error=None):
            if workers == ["bare"]:
                raise ModuleNotFoundError("No module named 'xtrace'")
            if "dask_worker" in inspect.signature(function).parameters:
                arguments += (types.SimpleNamespace(local_directory="scratch"),)
            return {"near": function(*arguments)}
    """


def test_tasks_are_regions_and_workers_without_a_trace_are_gaps(python):
    write("dask/__init__.py", "")
    write("dask/utils.py", "def key_split(key): return key.split('-')[0]")
    write("distributed/__init__.py", CLUSTER)
    write("distributed/worker.py", "def _run_task(task): task()\nasync def _run_task_async(): pass")
    os.mkdir("scratch")
    source = """
        import asyncio, os, warnings, distributed.worker, xtrace.dask
        def load(): pass
        async def main():
            client, original = distributed.Client(), distributed.worker._run_task
            async with xtrace.dask.record(client, "job"):
                for load.key in "read-1", "read-2":
                    distributed.worker._run_task(load)
                client.scheduler.workers["late"] = {}
            assert distributed.worker._run_task is original and "XTRACE_RANK" not in os.environ
        with warnings.catch_warnings(record=True) as caught:
            asyncio.run(main())
        print(len(caught))
        """
    assert run_script(python, source).stdout == "2\n" and os.listdir("scratch") == []
    trace = Trace("job")
    assert (trace.calls()["read"], trace.calls()["load"]) == (2, 2)
    gaps = "\n".join(gap["reason"] for gap in trace.report()["gaps"])
    assert "bare cannot record: ModuleNotFoundError" in gaps and "late joined during" in gaps


def test_a_folder_with_files_of_the_users_is_not_replaced(python):
    source = """
        import xtrace, xtrace._dask_folder as folders
        for _ in range(3):
            folders.check("job")
            folders.create("job")
            folders.write_failure("job/rank-0", "lost")
        open("job.old/notes", "w").close()
        try:
            folders.check("job")
        except xtrace.Error as error:
            print(error)
        """
    assert "job.old/notes is not part of a trace" in run_script(python, source).stdout
