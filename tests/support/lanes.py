"""Programs with asyncio tasks and with greenlets, and the report's row for each lane."""


def groups_of(trace, *options):
    return {row["name"]: row for row in trace.report("--group-by=task", *options)["groups"]}


TASKS = """
    import asyncio
    def in_a(): pass
    def in_b(): pass
    def on_cancel(): pass
    def in_loop(): pass
    async def repeat(function):
        for i in range(3):
            await asyncio.sleep(0)
            function()
    async def wait():
        try: await asyncio.Event().wait()
        except asyncio.CancelledError: on_cancel()
    async def outer(): await wait()
    async def main():
        a = asyncio.create_task(repeat(in_a), name="a")
        c = asyncio.create_task(outer(), name="c")
        asyncio.get_running_loop().call_soon(in_loop)
        await asyncio.gather(a, repeat(in_b))
        c.cancel()
        await c
    asyncio.run(main())
    """


GREENLETS = """
    import greenlet
    def f(): pass
    def ping():
        second.switch()
        f()
    def pong():
        try: first.switch()
        finally: f()
    def main():
        first.switch()
        f()
        second.throw()
    first = greenlet.greenlet(ping)
    second = greenlet.greenlet(pong)
    main()
    """
