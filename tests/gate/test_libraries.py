"""The versions of the libraries that a baseline notes."""

import os
import re
import sysconfig
import time
from pathlib import Path

import pytest
from harness import XTRACE, build, record, succeed, write, xtrace

SITE = "env/lib/python3/site-packages"
FUNCTION = "def f(): pass\n"


def metadata(name, version):
    return f"Metadata-Version: 2.1\r\nName: {name}\r\nVersion: {version}\r\n\r\nVersion: no\r\n"


def wheel(name, version, *files, site=SITE):
    info = f"{site}/{name.replace('-', '_')}-{version}.dist-info"
    write(f"{info}/METADATA", metadata(name, version))
    write(f"{info}/RECORD", "".join(f"{file},sha256=x,1\r\n" for file in files))
    modules(*(file for file in files if file.endswith(".py")), site=site)


def egg(name, version, top=None):
    """As Debian and older conda packages have it, with no list of the files."""
    info = f"{SITE}/{name}-{version}.egg-info"
    write(f"{info}/PKG-INFO" if top else info, metadata(name, version))
    if top:
        write(f"{info}/top_level.txt", f"{top}\n")


def modules(*files, site=SITE, text=FUNCTION):
    for file in files:
        write(f"{site}/{file}", text)


def command(python, names, site=SITE):
    source = "".join(f"import {name}; {name}.f()\n" for name in names.split())
    return ["env", f"PYTHONPATH={Path(site).absolute()}", python, write("app/app.py", source)]


def noted(*words):
    succeed(XTRACE, "check", "--update", "base", *words)
    return re.findall("^library (.*)", Path("base").read_text(), re.M)


@pytest.mark.parametrize("site", [SITE, "target"])
def test_wheels(python, site):
    wheel("PyYAML", "6.0.2", "yaml/__init__.py", "yaml/loader.py", site=site)
    wheel("six", "1.16.0", "six.py", site=site)
    wheel("unused", "1", "unused.py", site=site)
    wheel("protobuf", "5.1", "google/protobuf/__init__.py", site=site)
    wheel("google-auth", "2.3", "google/auth/__init__.py", site=site)
    wheel("flow", "3", "flow/__init__.py", site=site)
    wheel("flow-extra", "4", "flow/extra/__init__.py", site=site)
    modules("stray.py", site=site)
    names = "yaml.loader six google.protobuf google.auth flow flow.extra stray"
    assert noted("--project=app", "--", *command(python, names, site)) == [
        "flow flow 3",
        "flow.extra flow-extra 4",
        "google.auth google-auth 2.3",
        "google.protobuf protobuf 5.1",
        "six six 1.16.0",
        "yaml PyYAML 6.0.2",
    ]


def test_distributions_without_a_list_of_files(python):
    modules("jwt/__init__.py", "Cython/__init__.py", "lazr/uri/__init__.py", "lazr/other.py")
    modules(
        "lazr/__init__.py", text="__path__ = __import__('pkgutil').extend_path(__path__, 'lazr')"
    )
    egg("PyJWT", "2.6.0", "jwt")
    egg("cython", "0.29")
    egg("lazr.uri", "1.0.6", "lazr")
    assert noted("--", *command(python, "jwt Cython lazr.uri lazr.other")) == [
        "Cython cython 0.29",
        "jwt PyJWT 2.6.0",
        "lazr.uri lazr.uri 1.0.6",
    ]


def test_a_file_that_two_distributions_claim_has_no_version(python):
    wheel("twice", "1", "twice.py")
    wheel("twice", "2", "twice.py")
    wheel("alike", "1", "alike.py")
    egg("alike", "1", "alike")
    assert noted("--", *command(python, "twice alike")) == ["alike alike 1"]


def test_an_extension_whose_functions_have_another_name(python):
    source = """
        #include <Python.h>
        static PyObject *f(PyObject *self, PyObject *unused) { Py_RETURN_NONE; }
        static PyMethodDef methods[] = { { "f", f, METH_NOARGS }, { 0 } };
        static PyModuleDef module = { PyModuleDef_HEAD_INIT, "other", NULL, -1, methods };
        PyObject *PyInit__core(void) { return PyModule_Create(&module); }
        """
    build(f"{SITE}/fast/_core.c", source, "-shared", f"-I{sysconfig.get_path('include')}")
    wheel("Fast", "1", "fast/__init__.py", "fast/_core.so")
    words = command(python, "fast._core")
    assert noted("--", *words) == ["fast Fast 1"]

    succeed("rm", "-r", f"{SITE}/Fast-1.dist-info")
    wheel("Fast", "2", "fast/__init__.py", "fast/_core.so")
    write("app/app.py", "import fast._core\nfor _ in range(100000): fast._core.f()")
    result = xtrace("check", "base", "--", *words)
    assert result.returncode == 1
    assert re.search("other.f.*Fast from 1 to 2", result.stdout, re.S)


@pytest.mark.parametrize("file", ["libadd.so.1.2.3", "libadd-1.2.3.so"])
def test_a_native_library_goes_by_its_files_name(file):
    build("lib/add.c", "int add(int x) { return x + 1; }", "-shared", "-pg").rename(f"lib/{file}")
    main = "int add(int); int main(void) { return add(-1); }"
    program = build("app/main.c", main, "-pg", Path("lib", file).absolute())
    assert noted("--project=app", "--", program) == ["libadd.so libadd 1.2.3"]


@pytest.mark.parametrize("change", ["upgrade", "move", "link"])
def test_a_trace_gets_no_version_from_a_later_environment(python, change):
    wheel("six", "1", "six.py")
    wheel("six", "2", "six.py", site=SITE.replace("env", "other"))
    record(*command(python, "six"))
    assert noted() == ["six six 1"]

    time.sleep(0.02)  # a file's times are those of the kernel's last tick
    if change == "upgrade":
        succeed("rm", "-r", f"{SITE}/six-1.dist-info")
        wheel("six", "2", "six.py")
    else:
        os.rename("env", "former")
        (os.rename if change == "move" else os.symlink)("other", "env")
    assert noted() == []
    assert noted("--", *command(python, "six")) == ["six six 2"]
