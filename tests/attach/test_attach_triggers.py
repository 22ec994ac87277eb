"""Triggers in a process that xtrace has attached to."""

import os

from attaching import Attached, needs_ptrace, start, start_python
from harness import KEEP, Trace, build, on_pythons, wait_until

pytestmark = needs_ptrace

SERVER = """
    import asyncio, time
    def leaf(): pass
    def begin(): pass
    def end(): pass
    async def handle(delay): await asyncio.sleep(delay); leaf()
    async def batch(*delays): await asyncio.gather(*map(handle, delays))
    def run(*delays): asyncio.run(batch(*delays))
    """


@on_pythons("system", "3.13")
def test_a_slow_request_is_kept_and_copied(python):
    words = "--keep-slow=handle>1s", "--snapshot-on=handle>1s", "--keep-last=10M"
    with start_python(python, SERVER) as program:
        with Attached(program.pid, *words) as attached:
            program.ask("run(0, 1.05, 0, 0)")
            wait_until(lambda: os.path.exists("xtrace.data.1/header"))
        program.finish()
    assert "handle took 1." in attached.said
    for trace in attached.trace, Trace("xtrace.data.1"):
        calls = trace.calls()
        assert (calls["handle"], calls["<dropped:handle>"], calls["leaf"]) == (1, 3, 1)


@on_pythons("system", "3.13")
def test_each_attachment_has_its_own_start_and_stop(python):
    def leaves(*words):
        with Attached(program.pid, *words) as attached:
            program.ask("leaf(), begin(), leaf(), leaf(), end(), leaf(), leaf(), leaf(), leaf()")
        return attached.trace.calls()["leaf"], "matched no traced function" in attached.said

    with start_python(python, SERVER) as program:
        assert leaves("--start-on=begin", "--stop-on=end") == (2, False)
        assert leaves("--start-on=typo") == (0, True)
        assert leaves("--start-on=end") == (4, False)
        assert leaves() == (7, False)
        program.finish()


def test_native_functions():
    source = f"""{KEEP}
        #include <stdio.h>
        #include <unistd.h>
        KEEP void leaf(void) {{ EFFECT; }}
        KEEP void begin(void) {{ EFFECT; }}
        KEEP void handle(int slow) {{ leaf(); if (slow) usleep(1050000); }}
        int main() {{
            for (setlinebuf(stdout), puts("ready"); getchar() != EOF; puts("done"))
                leaf(), begin(), handle(0), handle(1);
        }}
        """
    with start(build("app.c", source)) as program:
        with Attached(program.pid, "-P", "*", "--start-on=begin", "--keep-slow=handle>1s") as done:
            program.ask("")
        program.finish()
    assert done.trace.tree("-H", "main") == "begin <dropped:handle> handle(leaf)"
