"""xtrace usage: what one package calls in another."""

import csv
import io
import json
import os

import forge
import pytest
from api import record_outside
from forge import CALL, INHERIT, RETURN, event
from harness import (
    KEEP,
    XTRACE,
    build,
    on_pythons,
    record,
    record_default,
    record_python,
    succeed,
    write,
    xtrace,
)


def usage(source, target, *options):
    words = ["usage", "--from", source, "--to", target, "--format=json", *options]
    document = json.loads(succeed(XTRACE, *words).stdout)
    for function in document["functions"]:
        assert list(function)[:4] == ["name", "calls", "callers", "signatures"]
        assert sum(caller["calls"] for caller in function["callers"]) == function["calls"]
    return document


def edges(*words):
    functions = usage(*words)["functions"]
    return {(c["name"], f["name"]): c["calls"] for f in functions for c in f["callers"]}


def signatures(*words):
    functions = usage(*words)["functions"]
    return {f["name"]: {s["signature"]: s["calls"] for s in f["signatures"]} for f in functions}


@pytest.fixture
def packages():
    write(
        "lib/__init__.py",
        """
        def f(x, scale=1): return helper()
        def helper(): pass
        def numbers(): yield from range(3)
        def back(function): function()
        class Litter:
            def __del__(self): pass
        """,
    )
    write("lib/sub.py", "import lib\ndef g(): lib.helper()")
    write("library.py", "import lib\ndef between(): lib.f(0)")


def test_only_direct_calls_count(python, packages):
    source = """
        import gc, lib, lib.sub, library, xtrace
        def callback(): lib.helper()
        def steps():
            yield
            lib.f(1)
        def main():
            lib.f(1), lib.sub.g(), library.between(), lib.back(callback)
            for _ in lib.numbers(): pass
            for _ in steps(): pass
            sorted([1], key=lib.f)
            with xtrace.region("lib"): lib.f(2)
            litter = lib.Litter(); litter.cycle = litter; del litter
            gc.collect()
        main()
        """
    record_outside(python, source)
    direct = {
        ("main", "lib.f"): 2,
        ("main", "lib.sub.g"): 1,
        ("main", "lib.back"): 1,
        ("main", "lib.numbers"): 1,
        ("callback", "lib.helper"): 1,
        ("steps", "lib.f"): 1,
    }
    assert edges("__main__", "lib") == direct
    assert edges("__main__", "lib", "-H", "gc.collect") == direct
    assert edges("__main__", "lib", "-H", "library.*") == direct | {("main", "lib.f"): 3}
    assert edges("__main__", "lib", "--during", "lib") == {("main", "lib.f"): 1}
    assert edges("__main__", "lib", "-F", "steps") == {("steps", "lib.f"): 1}
    assert edges("__main__", "lib.sub") == {("main", "lib.sub.g"): 1}
    assert edges("lib.sub", "lib") == {("lib.sub.g", "lib.helper"): 1}
    assert edges("lib", "lib")["lib.f", "lib.helper"] == 5
    assert edges("lib", "__main__") == {("lib.back", "callback"): 1}
    assert edges("__main__", "builtins")["main", "sorted"] == 1


def test_a_hidden_harness_and_a_package_run_as_main(python, packages):
    write("app/__init__.py", "")
    write("app/__main__.py", "import lib, library\nlibrary.between(), lib.helper()")
    record("--harness", "library.*", f"--python={python}", "-m", "app")
    assert edges("app", "lib") == {("<module:__main__>", "lib.helper"): 1}


def test_signatures_tell_what_short_sequences_held(python):
    record_default(
        python, "import math\nmath.fsum([1, 2.0]), math.fsum([True] * 2)", "-A", "math.*"
    )
    (signature,) = usage("__main__", "math")["functions"][0]["signatures"]
    assert (signature["signature"], signature["calls"]) == ("(list)", 2)
    assert signature["items"] == [{"argument": "arg1", "types": ["int", "float", "bool"]}]
    text = succeed(XTRACE, "usage", "--from=__main__", "--to=math").stdout
    assert "with (list)  arg1 holds int, float, bool\n" in text


def test_signatures_and_formats_over_several_traces(python, packages):
    source = """
        import lib, math
        def main():
            lib.f(1), lib.f(2), lib.f("a", scale=2.0)
            math.isclose(1, 2.0, rel_tol=0.1, abs_tol=1)
            math.isclose(3, 4.0, abs_tol=1, rel_tol=0.2)
        main()
        """
    record_default(python, source, "-A", "lib.f", "-A", "math.*", "--types-only")
    (isclose,) = usage("__main__", "math")["functions"]
    assert isclose["signatures"] == [
        {
            "signature": "(int, float, abs_tol=int, rel_tol=float)",
            "args": ["int", "float"],
            "keywords": {"abs_tol": "int", "rel_tol": "float"},
            "calls": 2,
        }
    ]
    os.rename("xtrace.data", "first")
    record_default(python, source, "-R", "lib.f")
    assert signatures("__main__", "lib") == {"lib.f": {}}

    words = [XTRACE, "usage", "--from=__main__", "--to=lib", "-d", "first", "-d", "xtrace.data"]
    place = f"{os.getcwd()}/script.py:2"
    assert succeed(*words).stdout.split("\n") == [
        "__main__ made 6 calls of 1 function in lib, 0 (0.0%) from compiled code",
        "",
        "         6  lib.f",
        "         1    passing scale=",
        "         2    with (int)",
        "         1    with (str, scale=float)",
        f"         6    from main  {place}",
        "",
    ]
    assert list(csv.DictReader(io.StringIO(succeed(*words, "--format=csv").stdout))) == [
        {
            "name": "lib.f",
            "calls": "6",
            "callers": f"6 main at {place}",
            "signatures": "2 (x=int, scale=int); 1 (x=str, scale=float)",
            "public_name": "lib.f",
            "forms": "2 (int); 1 (str, scale=float)",
            "operators": "",
            "keywords": "1 scale",
        }
    ]


@on_pythons("wheels")
def test_calls_from_cython_and_c(python):
    source = """
        #include <Python.h>
        #include <numpy/arrayobject.h>
        KEEP PyObject *zeros(npy_intp size) {
            return PyArray_Zeros(1, &size, PyArray_DescrFromType(NPY_DOUBLE), 0);
        }
        static PyObject *make(PyObject *self, PyObject *unused) { return zeros(3); }
        static PyMethodDef functions[] = { { "make", make, METH_NOARGS }, { 0 } };
        static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "user", NULL, -1, functions };
        PyObject *PyInit_user(void) { import_array(); return PyModule_Create(&definition); }
        """
    headers = python.evaluate("__import__('numpy').get_include()")
    write("app/__init__.py", "")
    build("app/user.c", KEEP + source, "-shared", f"-I{headers}", f"-I{python.include}")
    script = "import app.user, skimage.draw\napp.user.make(), skimage.draw.line(0, 0, 3, 4)"
    record_default(python, script, "-A", "numpy.*", "-P", "zeros@user")
    api = ["PyArray_DescrFromType", "PyArray_Zeros"]
    assert edges("app", "numpy", "-N", "<import>") == {("zeros", name): 1 for name in api}
    assert edges("app", "numpy", "-N", "<import>", "-H", "zeros") == {
        ("app.user.make", name): 1 for name in api
    }
    assert edges("user", "numpy._core", "-N", "<import>")["zeros", "PyArray_Zeros"] == 1
    words = ["skimage", "numpy", "-N", "<import>"]
    assert signatures(*words)["numpy.zeros"] == {"(int, dtype=type)": 2}
    assert (usage(*words)["calls"], usage(*words)["compiled_calls"]) == (4, 4)


def test_native_libraries():
    library = build("libshape-1a2b.c", "int area(int n) { return n * n; }", "-shared", "-pg")
    record(build("app.c", "int main() { return area(0) + area(0); }", "-pg", library))
    assert edges("app", "libshape") == {("main", "area"): 2}


def test_inherited_frames_hostile_names_and_gaps():
    name = '=a"b,\n\x1b[31m'
    callee = forge.record(forge.FUNCTION, [2], ["lib", name, "lib.py"])
    log = forge.log(forge.function(1, name), callee, forge.record(forge.GAP, [1], ["lost"]))
    events = [(INHERIT, 1), (INHERIT, 2), (RETURN, 0), (CALL, 2), (RETURN, 0), (RETURN, 0)]
    chunk = forge.chunk([event(*each, 10 + n) for n, each in enumerate(events)])
    forge.write_trace({"1.log": log, "events": chunk})
    forge.write_trace({"1.log": log, "events": chunk}, "other")
    both = ["-d", "xtrace.data", "-d", "other"]
    assert edges("__main__", "lib", *both) == {(name, f"lib.{name}"): 2}
    document = usage("__main__", "lib", *both)
    assert not document["complete"]
    assert {gap["reason"].split()[-1] for gap in document["gaps"]} == {"(xtrace.data)", "(other)"}
    result = succeed(XTRACE, "usage", "--from=__main__", "--to=lib")
    assert "\x1b" not in result.stdout and "the trace is incomplete" in result.stderr
    text = succeed(XTRACE, "usage", "--from=__main__", "--to=lib", "--format=csv").stdout
    assert [len(row) for row in csv.reader(io.StringIO(text))] == [8, 8]


def test_nothing_matches(python, packages):
    record_python(python, "import library\nlibrary.between()")
    for words, status, message in [
        ("--from __main__", 2, "name two packages"),
        ("--from __main__ --to lib -d xtrace.data -d absent", 2, "no trace in absent"),
        ("--from __main__ --to lib --during absent", 2, "no region named 'absent'"),
        ("--from __main__ --to li", 0, "no recorded function is in 'li'"),
        ("--from __main__ --to lib", 0, "'__main__' made no direct call of 'lib'; -H"),
        ("--from library --to lib -F lib.f", 0, "-F must keep the callers"),
        ("--from library --to lib -F absent", 0, "no function matches 'absent'"),
    ]:
        result = xtrace("usage", *words.split())
        assert (result.returncode, result.stdout) == (status, "")
        assert message in result.stderr


def test_a_call_without_arguments_has_a_signature(python, packages):
    source = "import lib, time\nlib.helper(), time.gmtime(), time.gmtime(0), time.time()"
    record_default(python, source, "-A", "lib.*", "-A", "time.gmtime")
    assert signatures("__main__", "lib") == {"lib.helper": {"()": 1}}
    assert signatures("__main__", "time") == {"time.gmtime": {"()": 1, "(int)": 1}, "time.time": {}}
