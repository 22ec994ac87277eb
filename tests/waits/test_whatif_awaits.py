"""whatif shortens a coroutine's awaits, as it does a blocking call's waits."""

import json

import pytest
from harness import on_pythons, record_default, xtrace

SOURCE = """
    import asyncio, socket, time, LIBRARY
    async def nap(): await SLEEP(0.05)
    async def other(): await SLEEP(0.05)
    async def gathered(): await asyncio.gather(nap(), nap())
    async def pooled(): await asyncio.to_thread(time.sleep, 0.05)
    async def main():
        for _ in range(4):
            await TARGET()
            await other()
    LIBRARY.run(MAIN)
    """


def saved_ms(function):
    result = xtrace("whatif", "--format=json", f"--speedup={function}=50")
    assert result.returncode == 0, result.stderr
    answer = json.loads(result.stdout)
    return (answer["baseline_ns"] - answer["predicted_ns"]) / 10**6


@on_pythons("wheels", "wheels-3.14")
@pytest.mark.parametrize(
    ("library", "target"),
    [
        ("asyncio", "nap"),
        ("asyncio", "gathered"),
        ("asyncio", "pooled"),
        ("uvloop", "gathered"),
        ("trio", "nap"),
    ],
)
def test_half_of_its_awaits_is_saved(python, library, target):
    is_trio = library == "trio"
    source = SOURCE.replace("LIBRARY", library).replace("TARGET", target)
    source = source.replace("SLEEP", "trio.sleep" if is_trio else "asyncio.sleep")
    trace = record_default(
        python, source.replace("MAIN", "main" if is_trio else "main()"), "--waits"
    )

    # A busy machine makes the recorded sleeps longer, and never shorter.
    elapsed_ms = trace.rows()[target]["elapsed_ns"] / 10**6
    assert 75 <= saved_ms(target) <= elapsed_ms / 2 + 10
    ranking = json.loads(xtrace("whatif", "--format=json").stdout)["functions"]
    assert target in [row["name"] for row in ranking]
