"""report --group-by import, held against python -X importtime."""

import json
import re

from harness import (
    ROOT,
    Trace,
    on_pythons,
    record,
    record_default,
    record_python,
    since,
    write,
    xtrace,
)

LONG = "a_module_with_a_name_that_is_longer_than_any_value_that_is_recorded_by_default"


def imports(trace, *options):
    return {row["name"]: row for row in trace.report("--group-by=import", *options)["groups"]}


def importers_in(log):
    """Each module's first importer, by -X importtime, which lists a module after those in it."""
    found, stack = {}, []
    lines = re.findall(r"^import time: +\d+ \| +\d+ \| ( *)(\S+)$", log, re.MULTILINE)
    for indent, name in reversed(lines):
        stack[len(indent) // 2 :] = [name]
        if name not in stack[:-1]:
            found[name] = stack[-2] if indent else None
    return found


def check_against_importtime(python, source):
    script = write("script.py", f"import sys; sys.stderr.write('BEGIN\\n')\n{source}\n")
    trace = record(python, "-X", "importtime", script)
    rows = imports(trace)
    expected = importers_in(trace.result.stderr.partition("BEGIN")[2])
    assert {name: row["imported_by"] for name, row in rows.items()} == expected
    return rows


def write_modules():
    write("outer.py", "import time, inner\ntime.sleep(0.02)\ndef later(): import colorsys")
    write("inner.py", "import time\ntime.sleep(0.03)")


@on_pythons(*since("3.7"))
def test_every_kind_of_module(python):
    write_modules()
    write("space/leaf.py", "")
    write("package/__init__.py", "import package.part")
    write("package/part.py", "")
    write("broken.py", "import colorsys; raise ImportError")
    write(f"{LONG}.py", "")
    lines = [
        f"import time, outer, space.leaf, package.part, {LONG}, _symtable, cmath, json, __hello__"
    ]
    lines += [f"try: import {name}\nexcept ImportError: pass" for name in ("absent", "broken") * 2]
    rows = check_against_importtime(python, "\n".join(lines))
    assert {"space", "_symtable", "cmath", "__hello__", LONG} <= set(rows)
    for name, calls, failures in [("package.part", 1, 0), ("absent", 2, 2), ("broken", 2, 2)]:
        assert (rows[name]["calls"], rows[name]["failures"]) == (calls, failures)
    outer, inner = rows["outer"], rows["inner"]
    assert outer["self_ns"] >= 20e6 and inner["self_ns"] >= 30e6
    assert outer["total_ns"] == outer["self_ns"] + inner["total_ns"] == outer["max_ns"]


@on_pythons("wheels", "wheels-3.14")
def test_extension_and_mypyc_modules(python):
    rows = check_against_importtime(python, "import tomli, numpy._utils")
    assert "numpy._core._multiarray_umath" in rows
    assert any(name.endswith("__mypyc") for name in rows)


@on_pythons("3.6", "system", "3.14")
def test_import_module_counts_unless_the_module_is_there(python):
    write_modules()
    source = """
        import importlib
        for name in ["outer", "outer", "sys"]: importlib.import_module(name)
        """
    rows = imports(record_python(python, source, "--hook=profile"))
    assert (rows["outer"]["calls"], rows["inner"]["imported_by"]) == (1, "outer")
    assert "sys" not in rows


def test_filters_go_by_imports(python):
    write_modules()
    trace = record_default(python, "import outer, json\nouter.later()", "--waits")
    top = imports(trace, "-D", "1")
    assert set(top) == {"outer", "json", "colorsys"}
    assert top["outer"]["self_ns"] == top["outer"]["total_ns"] > 50e6 > top["outer"]["cpu_ns"] > 0
    assert set(imports(trace, "--own-code")) == {"outer", "inner", "json", "colorsys"}
    assert set(imports(trace, "-F", "outer.later")) == {"colorsys"}
    assert re.search(r" inner \(by outer\)$", trace.read("report", "--group-by=import"), re.M)


def test_an_import_that_forks_counts_once(python):
    write("forker.py", "import os\nif os.fork(): os.wait()\nelse: import colorsys")
    rows = imports(record_python(python, "import forker"))
    assert {name: row["calls"] for name, row in rows.items()} == {"forker": 1, "colorsys": 1}


def test_without_names_the_bodies_serve_and_the_rest_is_told_of(python):
    """--types-only leaves the names out, as the first release did."""
    write_modules()
    record_python(python, "import outer, _symtable", "-A", "*._find_and_load", "--types-only")
    result = xtrace("report", "--group-by=import", "--format=json")
    rows = {row["name"]: row["imported_by"] for row in json.loads(result.stdout)["groups"]}
    assert rows == {"outer": None, "inner": "outer", "<unnamed>": None}
    assert "does not name the modules of 1 import" in result.stderr


@on_pythons("2.7")
def test_python_2_has_only_bodies(python):
    write_modules()
    rows = imports(record_python(python, "import outer"))
    assert rows["outer"]["total_ns"] == rows["outer"]["self_ns"] + rows["inner"]["total_ns"]
    assert "Python 2" in xtrace("report", "--group-by=import").stderr


def test_a_trace_without_imports_says_so():
    trace = Trace(ROOT / "tests/samples/format-1")
    result = xtrace("report", "--group-by=import", "-d", trace.directory, "-F", "numbers")
    assert result.returncode == 0 and "no import" in result.stderr
