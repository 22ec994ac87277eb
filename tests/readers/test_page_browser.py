"""The page of xtrace view, used by keyboard and mouse in headless Chromium."""

import pytest
from forged_waits import SLEEP, TRACER, Story, turns_at_lock
from harness import record_python
from stories import HOSTILE, MS, call, page_size, tell, tell_of_cost, tell_of_samples, tell_of_shop


@pytest.fixture
def shop(page):
    tell_of_shop()
    page.view()
    return page


def test_timeline_by_keyboard(shop):
    assert shop.text("#summary") == "100.0 ms · 17 calls"
    assert "No calls are merged" in shop.text("#timeline .note")
    assert shop.picked("ArrowDown") == "main"
    assert shop.picked("ArrowDown", "ArrowDown") == "query"
    assert shop.picked("ArrowRight", "ArrowRight") == "parse"
    assert shop.facts() == {"Duration": "15.00 ms", "Starts at": "55.0 ms", "Thread": "forged 100"}
    shop.press("ArrowLeft", "2", "1")
    assert shop.facts()["Starts at"] == "35.0 ms"
    assert shop.picked("ArrowUp", "Enter") == "load"
    assert shop.span() == [7, 73]
    shop.press("0", "w", "w", "s", "d")
    assert shop.span() == [26.1, 88.6]
    assert shop.picked("m") == "Mark: loaded"
    assert shop.picked("]") == "Thread forged 101"
    assert shop.picked("ArrowDown") == "worker"


def test_timeline_by_mouse(shop):
    shop.mouse("Moved", *shop.point_of(98, 2))
    assert shop.text("#tooltip b") == "<gc>"
    shop.click(*shop.point_of(15, 1, track=1))
    assert shop.picked() == "audit"
    shop.click(*shop.point_of(80, 2), times=2)
    assert (shop.picked(), shop.span()) == ("save", [69.75, 97.25])
    x, y = shop.point_of(80, 0)
    shop.drag(x, y, shop.point_of(90, 0)[0])
    assert shop.span() == [59.75, 87.25]
    shop.drag(shop.point_of(70, 0)[0], y - 40, shop.point_of(80, 0)[0])
    assert shop.span() == [70, 80]


def test_kinds_differ_in_both_themes(shop):
    places = {212: (3, 0), 142: (93.2, 3), 33: (26, 3), 278: (99, 1), 356: (99.8, 2)}
    lightness = []
    for _ in ("light", "dark"):
        for hue, place in places.items():
            assert abs((shop.colour_at(*shop.point_of(*place))[0] - hue + 180) % 360 - 180) < 12
        lightness.append(shop.colour_at(*shop.point_of(50, 0, track=1))[1])
        shop.press("t")
    assert lightness[0] > 0.9 and lightness[1] < 0.2
    assert shop.texts("#legend > *") == "Python,Builtin,Native,Region,Garbage collection".split(",")


def test_selection_follows_from_tab_to_tab(shop):
    assert shop.picked("4", "ArrowDown") == "query"
    lists = "Called by load 2× 40.00 ms save 1× 20.00 ms Calls recv 3× 30.00 ms"
    assert shop.text("#neighbours").lower().split() == lists.lower().split()
    shop.press("2")
    assert shop.facts() == {"Total": "40.00 ms (33.3%)", "Self": "20.00 ms (16.7%)", "Calls": "2"}
    shop.press("n")
    assert shop.facts()["Calls"] == "1"
    assert shop.picked("ArrowUp") == "save"
    shop.press("1")
    assert shop.facts()["Starts at"] == "71.0 ms"
    assert shop.picked("Tab", "Enter") == "closing"
    assert shop.picked("3", "ArrowDown") == "main"
    assert shop.facts()["Leads to"] == "query"
    shop.press("4")
    assert shop.texts("[aria-selected=true] .cell")[:2] == ["main", "100.0 ms (83.3%)"]


def test_flame_graph_zooms(shop):
    shop.press("2")
    x, y = shop.evaluate("{ const box = currentView().surface.canvas.getBoundingClientRect(); "
                         "[box.width, box.top + 2.5 * ROW] }")  # fmt: skip
    shop.settle()
    shop.click(0.6 * x, y, times=2)
    assert shop.picked() == "closing"
    shop.settle()
    shop.click(0.9 * x, y + 18)
    assert shop.picked() == "<gc>"
    shop.press("0")
    shop.settle()
    shop.click(0.9 * x, y - 18)
    assert shop.picked() == "worker"


def test_table_sorts_and_search_reaches_every_tab(shop):
    shop.press("4")
    assert shop.names()[:3] == ["query", "recv", "parse"]
    shop.press("ArrowLeft")
    assert shop.names()[0] == "main"
    shop.press("r")
    assert shop.names()[0] == "len"
    shop.click(*shop.middle_of(".heading .cell"))
    assert shop.names() == sorted(shop.names()) and len(shop.names()) == 11
    assert shop.picked("/", "R", "e", "Enter") == "recv"
    assert (shop.names(), shop.text("#found")) == (["recv"], "1 function")
    shop.press("2")
    assert "Matches cover 25.0%" in shop.text("#flame .note")
    shop.press("1")
    starts = [shop.press(key) or shop.facts()["Starts at"] for key in "nnnN"]
    assert starts == ["45.0 ms", "83.0 ms", "25.0 ms", "83.0 ms"]
    assert shop.colour_at(*shop.point_of(3, 0))[2] < 0.3
    shop.press("Escape")
    assert shop.colour_at(*shop.point_of(3, 0))[2] > 0.5
    shop.press("?")
    assert "zoom to the call" in shop.text("#help")


def test_difference(page):
    tell_of_shop(directory="before", gap="a disk was full")
    tell_of_shop(query_time=40 * MS, extra="notify")
    page.view("before", "xtrace.data")
    assert "The trace before is incomplete" in page.text("#notices")
    assert page.picked("ArrowDown") == "main"
    assert page.facts()["Total"] == "100.0 ms → 190.0 ms (+90.0%)"
    assert page.picked("/", *"audit", "Enter", "Escape") == "audit"
    assert page.facts()["Calls"] == "1 → 0 (gone)"
    top = page.evaluate("currentView().surface.canvas.getBoundingClientRect().top")
    page.press("Escape", "b")
    slower, same, gone = (page.colour_at(x, top + y) for x, y in [(3, 20), (1200, 20), (1100, 38)])
    assert slower[0] < 10 and same[2] == 0 and 205 < gone[0] < 225


def test_hostile_names_stay_text(page):
    calls = [call(name, MS, name, file=name) for name in HOSTILE]
    tell([call("main", MS, *calls)], gap=HOSTILE[1])
    page.view()
    assert page.text("#notices").strip().endswith(f"incomplete: in process 100, {HOSTILE[1]}")
    shown = [*HOSTILE[:3], r"new\nline\x1b[2J\x1b]0;title\x07\u009b\u202e", *HOSTILE[4:6]]
    shown.append("long" * 250 + "…")
    page.press("ArrowDown", "ArrowDown")
    assert [page.picked(), *[page.picked("ArrowRight") for _ in shown[1:]]] == shown
    assert page.picked("m") in [f"Mark: {text}" for text in shown]
    for tab in "234":
        page.press(tab)
        page.settle()
    assert sorted(page.names()) == sorted([*shown, "main"])
    assert page.evaluate("[window.broken, document.images.length]") == [None, 0]


def test_policy_forbids_requests_and_markup(chromium):
    tell_of_shop()
    chromium.view()
    assert chromium.problems() == []
    attempts = "fetch('data:,').then(() => 'fetched', () => { document.body.innerHTML = '<b>' })"
    assert "TrustedHTML" in chromium.evaluate(f"{attempts}.catch(String)")


def test_source_values_and_thread_name_of_a_real_program(page, python):
    lines = ["def shout(text):", "    return f'<b>{text[0]}' + \"</script>\"  # loud"]
    last = "threading.Thread(target=lambda: (shout('a\\t'), shout('')), name='crier').start()"
    record_python(python, "\n".join(["import threading", *lines, last]), "-Ashout", "-Rshout")
    page.view("-F", "shout")
    assert "holds source code · holds values" in page.text("#summary")
    page.press("/", *"shout", "Enter")
    assert page.texts("#source pre div") == [f"2{lines[0]}", f"3{lines[1]}"]
    assert (page.facts()["text"], page.facts()["Returned"]) == (r"'a\t'", "'<b>a</script>'")
    assert page.facts()["Thread"].startswith("crier ")
    page.press("n")
    assert page.facts()["Raised"] == "IndexError"


def test_task_shows_when_it_ran_and_who_made_it(page, python):
    source = """
        import asyncio, time
        async def job():
            time.sleep(0.01)
            await asyncio.sleep(0.01)
        async def main(): await asyncio.create_task(job(), name="<b>ours")
        asyncio.run(main())
        """
    record_python(python, source)
    page.view("-F", "job")
    assert page.picked("/", *"<b>", "Enter", "Escape", "Enter") == "Task: <b>ours"
    assert (page.facts()["Created by"], page.facts()["Created at"]) == ("main", "script.py:5")
    start, pause, resume = page.evaluate("""{
        const { start, end, list } = currentView().tracks, run = list[1].levels[0].from;
        [start[run], end[run], start[run + 1]] }""")
    for first, last, is_running in [(start, pause, True), (pause, resume, False)]:
        page.evaluate(f"currentView().show({first}, {last})")
        x, y = page.point_of((first + last) / 2 / MS, 0, track=1)
        assert (page.colour_at(x, y - 8)[1] < 0.6) == is_running
    assert page.picked("0", "[", "ArrowDown") == "job"
    assert page.facts()["Task"] == "<b>ours"


def test_page_says_what_it_merged_or_lacks(page):
    tell([call("main", 1, *[call("tiny", 50 + i**3 % 99991) for i in range(16000)])])
    page.view(f"--max-size={page_size(10_000)}")
    assert "are merged into striped blocks" in page.text("#timeline .note")
    assert page.picked("ArrowDown", "ArrowDown", "Enter") == "tiny"
    assert "Merged" in page.facts()
    assert page.facts("#figures dl:last-child")["Calls"] == "16,000"

    page.view(*page.text(".advice").split())
    assert "No calls are merged" in page.text("#timeline .note")
    assert page.picked("ArrowDown", "ArrowDown") == "tiny"

    page.view("-F", "nothing")
    page.press("n", "1", "/", "x", "Enter", "?")
    assert page.text("main") == "There are no calls to show."


def test_a_wait_leads_to_its_waker(page):
    turns_at_lock().write()
    page.view()
    x, y = page.point_of(250, 0, track=2)
    page.click(x, y - 12)
    assert "a lock" in page.picked()
    assert "101" in page.text("#figures")
    assert page.picked("g") == "hog"


def test_what_if_ranks_functions(page):
    turns_at_lock().write()
    page.view()
    assert page.picked("5", "ArrowDown") == "tail"
    assert page.facts()["50% less"].endswith("a gain of 27.0%")


def cells_of(page, name):
    return page.texts(".rows .row")[page.names().index(name)].split("\n")[1:-1]


def test_tables_are_net_and_the_timeline_is_as_recorded(page):
    tell_of_cost()
    page.view()
    assert "cost is taken off, 16.000 ms (40.0%)" in page.text("#notices")
    assert "~ marks a rough figure" in page.text("#notices")
    page.click(*page.point_of(25, 2))
    assert (page.picked(), page.facts()["Duration"]) == ("xtrace's own work", "5.00 ms")
    assert (page.picked("ArrowRight"), page.facts()["Duration"]) == ("work", "12.00 ms")
    page.press("2")
    assert page.facts()["Total"] == "9.00 ms (37.5%)"
    assert (page.picked("ArrowRight"), page.facts()["Total"]) == ("tiny", "~2.00 ms (8.3%)")
    page.press("4")
    assert cells_of(page, "tiny") == ["~2.00 ms (8.3%)"] * 2 + ["2"] + ["~1.00 ms"] * 4
    page.view("--times=recorded")
    page.press("4")
    assert (page.text("#notices"), cells_of(page, "tiny")[0]) == ("", "10.00 ms (25.0%)")


def test_a_trace_of_an_earlier_release_is_compared_as_recorded(page):
    tell_of_cost(directory="old", header=[])
    tell_of_cost()
    page.view("old", "xtrace.data")
    assert "only one of the traces knows the tracer's cost" in page.text("#notices")
    assert page.picked("ArrowDown") == "run"
    assert page.facts()["Total"] == "40.00 ms → 40.00 ms (same)"


def test_estimates_are_marked(page):
    tell_of_samples(misses=3)
    page.view()
    assert "times are estimates" in page.text("#notices")
    assert "3 samples came late" in page.text("#notices")
    page.click(*page.point_of(52, 1))
    assert (page.picked(), page.facts()["Duration"]) == ("middle", "~3.00 ms")
    assert (page.picked("ArrowLeft"), page.facts()["Duration"]) == ("short", "<1 ms")
    page.press("4")
    assert cells_of(page, "short")[2:] == ["4", "~62.50 µs"] + ["<1 ms"] * 3


def test_cpu_time_is_rough_by_its_own_size(page):
    story = Story(weights={})
    with story.main.inside("load"):
        story.main.work(30)
        story.main.sync(TRACER, 20 * MS)
        story.main.wait(SLEEP, 130)
    story.write()
    page.view()
    page.press("4")
    assert [cell[0] for cell in cells_of(page, "load")[:4]] == ["1", "1", "~", "~"]
