"""configure, make install and make demo, and what the runtime may depend on."""

import os
import re
import shutil
from pathlib import Path

from harness import BUILD, ROOT, Trace, run, succeed, write

RUNTIME = BUILD / "lib/xtrace/libmcount.so"


def make(*words):
    return succeed("make", "-s", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}", *words)


def test_installed_tree_can_be_moved(python, tmp_path):
    make("install", f"DESTDIR={tmp_path}/stage", "prefix=/opt/xt")
    assert (tmp_path / "stage/opt/xt/share/man/man1/xtrace-record.1").exists()
    assert (tmp_path / "stage/opt/xt/include/xtrace.h").exists()
    for place in ("moved", "with space:and colon"):
        shutil.copytree("stage/opt/xt", place)
        os.symlink(f"{place}/bin/xtrace", "link")
        result = succeed("./link", "record", f"--python={python}", "-c", "def f(): pass\nf()")
        assert result.stderr == ""
        assert Trace().calls()["f"] == 1
        os.unlink("link")
    make("uninstall", f"DESTDIR={tmp_path}/stage", "prefix=/opt/xt")
    assert [path for path in (tmp_path / "stage").rglob("*") if path.is_file()] == []


def test_demo_shows_python_calling_cython_calling_numpy():
    lines = [r"trend\(\) \{", r"numpy.array\(\);", r"smooth.moving_average\(\) \{", r"numpy.zeros"]
    assert re.search(r"\n.*\| +".join(lines), make("demo").stdout)


def configure(*words, **tools):
    """Runs a copy of configure, with these shell scripts in place of tools."""
    shutil.copy(ROOT / "configure", ".")
    os.makedirs("arch/x86_64")
    for name, body in tools.items():
        write(f"tools/{name}", f"#!/bin/sh\n{body}\n").chmod(0o755)
    return run("./configure", *words, env={"PATH": f"{os.getcwd()}/tools:{os.environ['PATH']}"})


def test_configure_names_what_is_missing():
    result = configure("CC=picky", picky='case "$*" in *-lzstd*|*-ldw*) exit 1;; esac')
    assert result.returncode == 1
    assert "apt-get install libdw-dev libzstd-dev" in result.stderr
    assert not os.path.exists("config.mk")


def test_configure_can_do_without_test_tools_and_scdoc():
    for tool in "cat dirname id make sed uname".split():
        write(f"bare/{tool}", f'#!/bin/sh\nexec {shutil.which(tool)} "$@"\n').chmod(0o755)
    write("bare/cc", "#!/bin/sh\n").chmod(0o755)
    assert configure("--help").returncode == 0
    bare = {"PATH": os.path.abspath("bare")}
    assert "to build: scdoc" in run("./configure", env=bare).stderr
    assert succeed("./configure", "--build-only", env=bare).stderr == ""
    assert "SCDOC = \n" in Path("config.mk").read_text()


def test_configure_refuses_another_cpu():
    result = configure(uname='[ "$1" = -m ] && echo riscv64 || echo Linux')
    assert result.returncode == 1
    assert "does not support the riscv64 CPU" in result.stderr


def test_configure_keeps_the_prefix(tmp_path):
    assert configure("--prefix=/opt/xt").returncode == 0
    assert "prefix = /opt/xt\n" in (tmp_path / "config.mk").read_text()


def test_runtime_needs_libc_alone_and_exports_only_its_hooks():
    needed = re.findall(r"NEEDED.*\[(.*)\]", succeed("readelf", "-d", RUNTIME).stdout)
    assert needed == ["libc.so.6"]
    exported = succeed("nm", "-Dj", "--defined-only", RUNTIME).stdout.split()
    hooks = r"_?mcount|__fentry__|__cyg_profile_\w+|_*mon\w+|_mcleanup|__gmon_start__"
    hooks += r"|\w*longjmp\w*|_exit"
    wrappers = r"system|popen|f?exec\w+|posix_spawnp?|vfork|dl\w+|__asan_default_options"
    assert [name for name in exported if not re.fullmatch(f"{hooks}|{wrappers}", name)] == []
