"""Binaries keep their names when their path leads to another file, or to none."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import BUILD, XTRACE, Trace, build, record, record_default, run, succeed, write

# The root of a user namespace may mount and chroot, but not use /proc/PID/map_files.
UNSHARE = ["unshare", "--map-root-user", "--mount"]

HOST = """
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <fcntl.h>
    #include <sched.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/mman.h>
    #include <sys/mount.h>
    #include <sys/resource.h>
    #include <sys/sendfile.h>
    #include <sys/stat.h>
    #include <sys/wait.h>
    #include <unistd.h>
    void *library;
    void must(int failed) { if (failed) abort(); }
    void load(const char *path) { must(!(library = dlopen(path, RTLD_NOW))); }
    void call(void) { ((void (*)(void))dlsym(library, "entry"))(); }
    int fill(int fd, const char *path) {
        must(sendfile(fd, open(path, O_RDONLY), 0, 1 << 30) <= 0);
        return fd;
    }
    void put(const char *path) { close(fill(creat("plugin.so", 0700), path)); }
    void load_from_memory(const char *path) {
        char name[64];
        int fd = fill(memfd_create("plugin.so", 0), path);
        sprintf(name, "/proc/self/fd/%d", fd);
        load(name);
        close(fd);
    }
    int main(void) { char *here = get_current_dir_name(), path[4096];
        sprintf(path, "%s/plugin.so", here);
        STEPS;
    }
    """


def host(steps):
    return build("host.c", HOST.replace("STEPS", steps))


def plugins(*flags):
    """They differ only in their symbols, so that even their build ids may be the same."""
    for name, lines in ("red", ""), ("blu", "\n"):
        source = f"void entry(void);\n{lines}static void {name}(void) {{}} "
        source += f"void entry(void) {{ {name}(); }}"
        build(f"{name}.c", source, "-shared", *flags)


def record_unprivileged(*words):
    if run(*UNSHARE, "true").returncode:
        pytest.skip("there are no user namespaces here")
    result = succeed(*UNSHARE, XTRACE, "record", *words)
    assert result.stderr == "" and Trace().gaps() == []
    assert not list(Path("xtrace.data").glob("*/*.copy"))
    return Trace()


LOSSES = {
    "unlinked": 'put("red.so"); load(path); unlink(path); call()',
    "replaced": 'put("red.so"); load(path); rename("blu.so", path); call()',
    "memfd": 'load_from_memory("red.so"); call()',
    "forked": 'put("red.so"); load(path); unlink(path); if (!fork()) call(); wait(0)',
    "covered": 'put("red.so"); load(path); must(mount("blu.so", path, 0, MS_BIND, 0)); call()',
    "other mounts": """put("blu.so"); must(unshare(CLONE_NEWNS));
        must(mount("red.so", path, 0, MS_BIND, 0)); load(path); call()""",
    "no proc": """put("blu.so"); must(unshare(CLONE_NEWNS));
        must(mount("", "/proc", "tmpfs", 0, 0));
        must(mount("red.so", path, 0, MS_BIND, 0)); load(path); call()""",
    "chroot": """mkdir("jail", 0700); must(rename("red.so", "jail/plugin.so"));
        must(chroot("jail")); load("/plugin.so"); call()""",
    "no descriptors": """put("red.so"); load(path); unlink(path);
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 16, 16 }); while (dup(0) >= 0); call()""",
}


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("loss", LOSSES)
def test_an_instrumented_library(loss, build_id):
    plugins("-pg", f"-Wl,--build-id={build_id}")
    trace = record_unprivileged("-F", "red", host(LOSSES[loss]))
    (row,) = trace.functions()
    assert (row["name"], row["calls"], Path(row["file"]).name) == ("red", 1, "red.c")


@pytest.mark.parametrize("loss", ["unlinked", "replaced", "memfd", "other mounts", "chroot"])
def test_a_patched_library(loss):
    """With this layout, the patches are in the page through which the file is copied."""
    plugins("-Wl,-z,noseparate-code")
    trace = record_unprivileged("-P", "[erb]*[yd]@plugin", host(LOSSES[loss] + "; call()"))
    assert trace.calls()["red"] == trace.calls()["entry"] >= 2


@pytest.mark.parametrize("between", ["", "unlink(path)"], ids=["overwritten", "unlinked"])
@pytest.mark.parametrize("build_id", ["0x12345678", "none"])
def test_two_versions_under_one_path(between, build_id):
    plugins("-pg", f"-Wl,--build-id={build_id}")
    steps = 'put("{}.so"); load(path); {}; call(); dlclose(library); usleep(20000);'
    trace = record(host(steps.format("red", between) + steps.format("blu", between)))
    assert trace.tree() == "entry(red) entry(blu)"
    assert Path(trace.rows()["red"]["file"]).name in ("red.c", "plugin.so")
    assert Path(trace.rows()["blu"]["file"]).name == "blu.c"


def test_a_library_of_several_megabytes():
    source = "char padding[3 << 20] = { 1 }; static void red(void) {} void entry(void) { red(); }"
    build("red.c", source, "-shared", "-pg")
    assert record(host(LOSSES["unlinked"])).tree() == "entry(red)"


def test_an_executable_that_deletes_itself():
    source = """
        #include <unistd.h>
        static void work(void) {}
        __attribute__((no_instrument_function)) int main(int argc, char **argv) {
            unlink(argv[0]);
            work();
        }
        """
    (row,) = record("-F", "work", build("app.c", source, "-pg")).functions()
    assert (row["name"], row["module"]) == ("work", "app")


def test_without_a_copy_no_name_comes_from_the_wrong_file():
    plugins("-pg", "-Wl,--build-id=none")
    Path("red.so").write_bytes(Path("red.so").read_bytes() + bytes(8 << 20))
    limit = "setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 4 << 20, 4 << 20 }); call()"
    succeed(XTRACE, "record", host(LOSSES["replaced"].replace("call()", limit)))
    assert re.fullmatch(r"plugin.so\+0x\w+\(plugin.so\+0x\w+\)", Trace().tree())
    assert "plugin.so is gone or has changed" in Trace().gaps()[0]


EXTENSION = """
    #include <Python.h>
    static PyObject *NAME(PyObject *self, PyObject *x) { return PyNumber_Add(x, x); }
    static PyMethodDef methods[] = { { "NAME", NAME, METH_O }, { 0 } };
    static PyModuleDef module = { PyModuleDef_HEAD_INIT, "ext", 0, 0, methods };
    PyMODINIT_FUNC PyInit_ext(void) { return PyModuleDef_Init(&module); }
    """


def extension(python, name):
    flags = ["-shared", f"-I{python.include}", "-Wl,--build-id=none"]
    return build(f"{name}.c", EXTENSION.replace("NAME", name), *flags)


def test_an_extension_from_a_memfd(python):
    extension(python, "red")
    source = """
        import importlib.machinery, importlib.util, os
        fd = os.memfd_create("ext.so")
        os.write(fd, open("red.so", "rb").read())
        loader = importlib.machinery.ExtensionFileLoader("ext", f"/proc/self/fd/{fd}")
        ext = importlib.util.module_from_spec(importlib.util.spec_from_loader("ext", loader))
        os.close(fd)
        loader.exec_module(ext)
        ext.red(1), ext.red(2)
        """
    assert record_default(python, source).calls()["ext.red"] == 2


def test_an_extension_that_is_upgraded_before_the_recording(python):
    shutil.copy(extension(python, "blu"), "ext.so")
    source = """
        import ext, os, sys, xtrace
        if sys.argv[1] == "red":
            os.rename("new.so", "ext.so")
        with xtrace.record("xtrace.data"):
            getattr(ext, sys.argv[1])(1)
        """
    script, env = write("script.py", source), {"PYTHONPATH": str(BUILD / "python")}

    # This caches a table for the file that will be at the path.
    succeed(python, script, "blu", env=env)
    os.rename("ext.so", "new.so")
    shutil.copy(extension(python, "red"), "ext.so")
    succeed(python, script, "red", env=env)
    assert (Trace().calls()["ext.red"], Trace().gaps()) == (1, [])


def test_each_recording_in_a_process_has_the_names(python):
    plugins("-pg")
    source = """
        import ctypes, os, xtrace
        entry = ctypes.CDLL("./red.so").entry
        os.unlink("red.so")
        for directory in "first", "second":
            with xtrace.record(directory):
                entry()
        """
    succeed(python, write("script.py", source), env={"PYTHONPATH": str(BUILD / "python")})
    for trace in Trace("first"), Trace("second"):
        assert (trace.calls()["red"], trace.gaps()) == (1, [])
