"""What the page shows first: the summary, the busy threads and the project's code."""

import pytest
from harness import record_default, record_python, write
from stories import page_size

SERVER = """
    def layer(depth, handler, *arguments):
        return layer(depth - 1, handler, *arguments) if depth else handler(*arguments)
    def serve(handler):
        for request in range(3): layer(25, handler, request)
    def fetch(database, key):
        return database.execute("SELECT ?" + " + 0" * 100, (key,)).fetchall(), sum(range(30000))
    """

APP = """
    import logging, queue, sqlite3, sys, threading
    sys.path.insert(0, "../site-packages")
    import server
    database, jobs = sqlite3.connect(":memory:"), queue.Queue()
    def describe(key): return server.fetch(database, key)
    def handle(request):
        logging.warning("<b>request %d", request)
        return [describe(key) for key in range(40)]
    def spare(): jobs.get()
    threading.Thread(target=spare, name="spare").start()
    server.serve(handle)
    jobs.put(None)
    """


@pytest.fixture
def app(page, python, monkeypatch):
    write("site-packages/server.py", SERVER)
    monkeypatch.chdir(write("project/empty", "").parent)
    record_default(python, APP, "--project=.", "--logs", "-A", "*.execute", "--value-size=500")
    page.view("-F", "server.serve", "-F", "spare")
    return page


def click_on(page, selector, text):
    index = page.texts(selector).index(text)
    box = page.evaluate(
        f"document.querySelectorAll('{selector}')[{index}].getClientRects()[0].toJSON()"
    )
    page.click(box["x"] + 3, box["y"] + box["height"] / 2)


def test_the_summary_leads_to_the_calls(app):
    assert "handle calls describe 40 times in each of its 3 calls" in app.text(".finding")
    assert app.text(".finding code").startswith("xtrace graph -F server.serve -F spare ")
    click_on(app, ".tag", "N+1")
    assert app.picked() == "handle"
    assert app.evaluate("currentView().to - currentView().from < data.traces.wall[0]")
    assert app.text(".entry.chosen .count") == "3×"
    click_on(app, ".finding .link", "sqlite3.Connection.execute")
    assert app.facts()["arg1"] == repr("SELECT ?" + " + 0" * 100)
    app.press("2")
    click_on(app, ".entry .link", "describe")
    assert (app.picked(), app.facts()["Calls"]) == ("describe", "120")
    assert app.picked("1", "0", "m").startswith("Log: WARNING root: <b>request")
    shown = [app.press(key) or app.evaluate("!byId('digest').hidden") for key in "u24u1"]
    assert shown == [False, True, False, True, False]


def test_idle_threads_and_idle_time_are_set_apart(app):
    rows = app.evaluate("currentView().tracks.items.map(item => item.title ?? item.row)")
    assert rows[1:] == [0, "Idle threads"]
    assert app.picked("/", *"spare", "Enter", "Escape") == "spare"
    assert app.evaluate("currentView().tracks.items.length") == 4
    for tab in "23":
        app.press("Escape", tab)
        busy, idle = app.evaluate("[currentView().total[0], data.topDown.idle[0]]")
        assert idle > 0 and busy + idle == app.evaluate("data.traces.total[0]")
        app.press("x")
        assert app.evaluate("currentView().total[0]") == busy + idle
    app.press("Escape", "4")
    assert "acquire" not in app.names()[0]


def test_the_project_comes_first_and_stands_out_without_hue(app):
    assert app.picked("ArrowDown") == "server.serve"
    assert app.picked("ArrowDown") == "handle"
    app.press("Escape")
    middle = app.evaluate("""{
        const { start, end, list } = currentView().tracks, { from, to } = list[0].levels[1];
        const at = data.slices.function.indexOf(data.functions.name.indexOf('handle'), from);
        currentView().show(start[at], end[at]);
        (start[at] + end[at]) / 2e6 }""")
    for sign in 1, -1:
        library, own = (app.colour_at(*app.point_of(middle, level))[1] for level in (0, 1))
        assert sign * (library - own) > 0.1
        app.press("t")
    assert app.picked("2", "ArrowDown", "ArrowDown") == "handle"
    assert app.picked("Escape", "l", "ArrowDown", "ArrowDown") == "server.layer"
    assert app.picked("Escape", "1", "ArrowDown", "ArrowDown") == "server.layer"
    app.press("Escape", "4", "l")
    assert sorted(app.names()) == ["describe", "handle", "handle.<locals>.<listcomp>", "spare"]
    assert app.texts(".rows .own") == app.names()


def test_a_hidden_library_frame_can_still_be_reached(app):
    for tab in "12":
        app.evaluate("state.isFolded || toggleFolding()")
        app.press(tab)
        app.evaluate("choose(data.functions.name.indexOf('server.layer'))")
        assert app.evaluate("[state.isFolded, state.spot.title]") == [False, "server.layer"]
        app.press("Escape")


def test_resumes_are_not_calls(page, python):
    source = """
        def numbers():
            for i in range(9999): yield i
        def main():
            for _ in numbers(): pass
        main()
        """
    record_python(python, source)
    page.view("-F", "main", f"--max-size={page_size(14_000)}")
    assert "· 2 calls" in page.text("#summary")
    assert page.texts("#neighbours .name + .figure") == ["1×", "1×"]
    assert page.picked("ArrowDown") == "main"
    assert page.texts("#neighbours .name + .figure") == ["1×"]
    steps = "rowsOf(data.slices).filter(at => data.functions.resumes[data.slices.function[at]])"
    merged = page.evaluate(f"{steps}.map(formatMerged)")
    assert merged[0].startswith("1 call") and not any("call" in text for text in merged[1:])
    assert page.picked("ArrowDown") == "numbers"
    assert page.facts("#figures dl:last-child")["Calls"] == "1, and 9,999 resumes"


ASYNC = """
    import asyncio
    async def job(seconds):
        await asyncio.sleep(seconds)
    async def request(seconds): await asyncio.gather(*[job(seconds) for _ in range(3)])
    async def main():
        for seconds in 0.001, 0.3, 0.001: await asyncio.create_task(request(seconds), name=seconds)
    asyncio.run(main())
    """


def test_a_coroutine_has_its_elapsed_time_and_leads_to_its_longest_call(page, python):
    longest = record_python(python, ASYNC).rows("--times=net")["request"]["max_elapsed_ns"]
    page.view()
    click_on(page, ".entry .link", "request")
    assert page.facts()["Task"] == "0.3"
    assert page.evaluate("currentView().to - currentView().from") > longest
    assert page.facts("#figures dl:last-child")["Elapsed"].endswith(
        page.evaluate(f"formatTime({longest})")
    )
    page.press("4")
    assert "Max elapsed" in page.texts(".heading .cell")


def test_concurrent_work_overlaps_nowhere(page, python):
    record_python(python, ASYNC)
    page.view("--awaits", "-F", "request")
    assert page.evaluate("data.tracks.kind") == ["thread", "spare", "spare"]
    assert page.evaluate("""{
        const { list, start, end } = currentView().tracks;
        end.every(time => time < 1e12) &&
        list.flatMap(track => track.levels).every(({ from, to }) =>
            start.slice(from + 1, to).every((time, i) => end[from + i] <= time)) }""")
    jobs = "data.slices.function.filter(fn => data.functions.name[fn] === 'job').length"
    assert page.evaluate(jobs) == 9
    assert page.picked("2", "ArrowDown") == "request"
    assert "With concurrent work" in page.facts()
    page.settle()
    assert page.evaluate("""currentView().drawn.flat().every(
        ({ x, width }) => x + width < currentView().surface.width + 1)""")
    assert page.picked("ArrowDown", "ArrowDown") == "job"


def test_inherited_time_is_marked(page, python):
    source = """
        import os
        def main():
            if os.fork(): os.wait()
        main()
        """
    record_python(python, source)
    page.view("-F", "main")
    assert page.picked("4", "/", *"main", "Enter") == "main"
    assert page.texts("[aria-selected=true] .cell")[1].startswith("* ")
    assert "through fork" in page.facts()["Inherited"]
