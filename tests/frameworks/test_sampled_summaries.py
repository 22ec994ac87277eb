"""With record --sample, the summary explains each of the five programs on one screen."""

from pathlib import Path

import pytest
from harness import XTRACE, Trace, succeed
from perf_events import needs_perf_events

pytestmark = needs_perf_events

# What a sampled function of each has in its name.
WORK = {
    "duckdb_query": "duckdb::",
    "numba_kernel": "[jit]",
    "pipeline": "sklearn.",
    "polars_query": "polars_",
    "torch_training": "at::",
}


@pytest.mark.parametrize("workload", WORK)
def test_the_summary_fits_and_names_native_work(python, workload):
    script = Path(__file__).with_name("workloads") / f"{workload}.py"
    succeed(XTRACE, "record", "--sample", f"--python={python}", script)
    lines = Trace().read("summary", "-F", "main").splitlines()
    assert len(lines) <= 60 and max(map(len, lines)) <= 100
    assert any(" sampled " in line for line in lines)
    rows = Trace().functions("--sort=self")
    assert any(WORK[workload] in row["name"] for row in rows if row["kind"] == "sampled")
    assert all(row["self_ns"] == 0 for row in rows if row["name"] == "<spinning>")
