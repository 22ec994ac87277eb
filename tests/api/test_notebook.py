"""%%xtrace and a Trace's HTML, through a real kernel and then in a browser."""

import html
import json
import re

import pytest
from api import WITH_PACKAGE
from harness import ROOT, Trace, interpreter, succeed, write
from pages import chromium  # noqa: F401

HOSTILE = '"></iframe></pre><img src=x onerror="top.hurt=1"><script>top.hurt=1</script>&lt;'

CELLS = {
    "load": "%load_ext xtrace\n%reload_ext xtrace",
    "define": """import asyncio, time, xtrace
def leaf(): pass
def work(times):
    for _ in range(times): leaf()
    return times
def nap(): time.sleep(0.01)""",
    "plain": "%%xtrace -d plain\nkept = work(3)\nkept + 1",
    "kept": "kept, [name for name in globals() if name.startswith('_xtrace')]",
    "options": "%%xtrace -d 'with space' -N leaf --no-page -F {'wo' + 'rk'}  # why\nwork(3);",
    "awaits": "%%xtrace -d awaits#2 --no-page # it's\nawait asyncio.sleep(0.001)\nwork(2)",
    "raises": "%%xtrace -d raises --no-page\n\nwork(1)\n1 / 0",
    "stopped": """%%xtrace -d stopped --no-page
work(4)
print("interrupt me", flush=True)
time.sleep(90)""",
    "cancelled": """%%xtrace -d cancelled --no-page
work(5)
print("interrupt me", flush=True)
for _ in range(9000): await asyncio.sleep(0.01)""",
    "bad option": "%%xtrace --no-such-option\nkept = 0",
    "bad quote": "%%xtrace -F 'work\nkept = 0",
    "bad syntax": "%%xtrace\nkept = 0\nwork(,)",
    "no effect": "%%xtrace --no-page -F absent\nwork(1)",
    "afterwards": "import os; kept, xtrace.recording(), os.path.exists(work.__code__.co_filename)",
    "hostile": f"%%xtrace -d hostile\nwith xtrace.region({HOSTILE!r}): nap()",
    "large": "%%xtrace -d large --page-size 300K\nwork(200000);",
    "tiny": "%%xtrace -d tiny --page-size 1K\nwork(1)",
    "trace": "xtrace.load('plain', exclude='leaf')",
    "gone": "import shutil; gone = xtrace.load('tiny'); shutil.rmtree('tiny'); gone",
}


class Cell:
    def __init__(self, status, outputs):
        def of(kind):
            return [output for output in outputs if output["output_type"] == kind]

        self.status = status
        self.value = "".join(output["data"]["text/plain"] for output in of("execute_result"))
        self.printed = "".join(output["text"] for output in of("stream"))
        self.errors = of("error")
        shown = [output["data"] for output in of("display_data") + of("execute_result")]
        self.text = "".join(output["data"]["text/plain"] for output in of("display_data"))
        self.html = "".join(data.get("text/html", "") for data in shown)


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    """One kernel runs all the cells, in the folder that this also gives."""
    folder = tmp_path_factory.mktemp("notebook")
    private = dict.fromkeys(["IPYTHONDIR", "JUPYTER_DATA_DIR", "XDG_CACHE_HOME"], f"{folder}/own")
    results = succeed(
        interpreter("tools"),
        ROOT / "tests/tools/notebook.py",
        stdin=json.dumps(list(CELLS.values())),
        env={**WITH_PACKAGE, **private},
        cwd=folder,
    )
    return {name: Cell(**each) for name, each in zip(CELLS, json.loads(results.stdout))}, folder


def test_cells_run_as_usual_and_show_their_traces(notebook):
    """These are one test, so that only one of pytest's workers starts a kernel."""
    cells, folder = notebook

    def calls(directory):
        return Trace(folder / directory).calls()

    assert (cells["plain"].value, cells["kept"].value) == ("4", "(3, [])")
    assert (
        re.search(r"__main__>  In\[3\]:1", cells["plain"].text) and "<iframe" in cells["plain"].html
    )
    assert Trace(folder / "plain").tree() == "<module:__main__>(work(leaf leaf leaf))"

    assert calls("with space")["work"] == 1 and "leaf" not in calls("with space")
    assert cells["options"].value == "" and "<iframe" not in cells["options"].html
    assert (cells["awaits"].value, calls("awaits#2")["leaf"]) == ("2", 2)
    assert cells["awaits"].text.split("SELF")[0].count("<module:__main__>") == 1

    for name, error, count in [
        ("raises", "ZeroDivisionError", 1),
        ("stopped", "KeyboardInterrupt", 4),
        ("cancelled", "CancelledError", 5),
    ]:
        assert cells[name].status == "error" and cells[name].errors[0]["ename"] == error
        assert cells[name].text and calls(name)["leaf"] == count
    traceback = re.sub(r"\x1b\[[0-9;]*m", "", "\n".join(cells["raises"].errors[0]["traceback"]))
    assert "> 4 1 / 0" in traceback and "_magic.py" not in traceback

    assert "UsageError" in cells["bad option"].printed and "no-such" in cells["bad option"].printed
    assert "UsageError: No closing quotation" in cells["bad quote"].printed
    assert cells["bad syntax"].errors[0]["ename"] == "SyntaxError"
    assert "absent" in cells["no effect"].printed + cells["no effect"].text
    assert cells["afterwards"].value == "(3, None, False)"

    assert calls("large")["leaf"] == 200000 and len(html.unescape(cells["large"].html)) < 320000
    assert "raise --page-size" in cells["tiny"].html and cells["tiny"].value == "1"

    assert "<iframe" in cells["trace"].html and "xtrace.Trace" in cells["trace"].value
    summary = cells["trace"].html.split("<iframe")[0]
    assert "work" in summary and "leaf" not in summary.replace("notrace=leaf", "")
    assert cells["gone"].status == "ok" and "replaced or removed" in cells["gone"].html


def test_the_page_works_inside_a_notebook_and_leaves_it_alone(notebook, chromium):  # noqa: F811
    cells, _ = notebook
    above = '<meta charset="utf-8"><input id="cell" style="margin-bottom: 2000px">'
    above += "<script>cell.focus()</script>"
    chromium.load(write("notebook.html", above + cells["hostile"].html))
    assert chromium.evaluate("document.querySelectorAll('img, script').length") == 1
    assert HOSTILE[-50:] in chromium.text("pre")

    (frame,) = chromium.call("Page.getFrameTree")["frameTree"]["childFrames"]
    contexts = [event["context"] for event in chromium.seen("Runtime.executionContextCreated")]
    (inner,) = [c["id"] for c in contexts if c["auxData"]["frameId"] == frame["frame"]["id"]]

    def in_page(code):
        answer = chromium.call(
            "Runtime.evaluate", expression=code, contextId=inner, awaitPromise=True
        )
        return answer["result"].get("value")

    assert HOSTILE[-50:] in in_page("started.then(() => byId('digest').textContent)")
    assert "In[2]:6" in in_page("byId('digest').textContent")
    assert in_page("currentTab.id") == "timeline"
    assert in_page("try { top.document } catch (error) { error.name }") == "SecurityError"
    left = chromium.evaluate("[document.activeElement.tagName, scrollY, window.hurt]")
    assert left == ["INPUT", 0, None] and chromium.problems() == []
    assert "time.sleep(0.01)" in in_page("search('nap'), step(1), byId('source').textContent")
