"""configure, make install and make demo, and what the runtime may depend on."""

import os
import re
import shutil
from pathlib import Path

import pytest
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
    for folder in (ROOT / "arch").iterdir():
        os.makedirs(f"arch/{folder.name}", exist_ok=True)
    for flags in ROOT.glob("arch/*/flags.mk"):
        write(f"arch/{flags.parent.name}/flags.mk", "")
    for name, body in tools.items():
        write(f"tools/{name}", f"#!/bin/sh\n{body}\n").chmod(0o755)
    return run("./configure", *words, env={"PATH": f"{os.getcwd()}/tools:{os.environ['PATH']}"})


def test_configure_names_what_is_missing():
    result = configure("CC=picky", picky='case "$*" in *-lzstd*|*-ldw*) exit 1;; esac')
    assert result.returncode == 1
    assert "apt-get install libdw-dev libzstd-dev" in result.stderr
    assert not os.path.exists("config.mk")


def bare_system(**tools):
    """Returns an environment that has these tools, and little else, for the copy of configure."""
    real = "cat dirname env make sed uname".split()
    tools = {name: f'exec {shutil.which(name)} "$@"' for name in real} | {"id": "echo 0"} | tools
    for name, body in tools.items():
        write(f"bare/{name}", f"#!/bin/sh\n{body}\n").chmod(0o755)
    assert configure("--help").returncode == 0
    return {"PATH": os.path.abspath("bare"), "CC": "", "CFLAGS": "", "LDFLAGS": ""}


def test_configure_can_do_without_test_tools_and_scdoc():
    bare = bare_system(cc="")
    assert "to build: scdoc" in run("./configure", env=bare).stderr
    assert succeed("./configure", "--build-only", env=bare).stderr == ""
    assert "SCDOC = \n" in Path("config.mk").read_text()


@pytest.mark.parametrize(
    "command, packages",
    [
        ("apt-get install", "libelf-dev libdw-dev libiberty-dev"),
        ("dnf install", "elfutils-libelf-devel elfutils-devel binutils-devel"),
        ("pacman -S --needed", "libelf binutils"),
        ("zypper install", "libelf-devel libdw-devel binutils-devel"),
    ],
)
def test_configure_names_and_installs_each_system_s_own_packages(command, packages):
    picky = 'case "$*" in *-lelf*|*-ldw*|*-liberty*) [ -e installed ];; esac'
    bare = bare_system(cc=picky, **{command.split()[0]: 'echo "$@" >installed'})
    assert f"    {command} {packages}\n" in run("./configure", "--build-only", env=bare).stderr
    succeed("./configure", "--build-only", "--install-deps", env=bare)
    assert Path("installed").read_text().endswith(f" {packages}\n")


def test_configure_says_why_it_cannot_install():
    bare = bare_system(cc="exit 1", id="echo 1000")
    words = "./configure", "--build-only", "--install-deps"
    assert "Debian's names" in run(*words[:2], env=bare).stderr
    assert "needs apt-get, dnf," in run(*words, env=bare).stderr
    write("bare/dnf", "#!/bin/sh\n").chmod(0o755)
    assert "needs root or sudo" in run(*words, env=bare).stderr


def test_libiberty_s_headers_may_be_where_fedora_has_them():
    """The compiler gets a /usr/include in which libiberty/ has been emptied into its parent."""
    os.mkdir("include")
    for entry in [*Path("/usr/include").iterdir(), *Path("/usr/include/libiberty").glob("*.h")]:
        if entry.name != "libiberty" and not os.path.lexists(f"include/{entry.name}"):
            os.symlink(entry, f"include/{entry.name}")
    own = succeed("gcc", "-print-file-name=include").stdout.strip()
    multiarch = succeed("gcc", "-print-multiarch").stdout.strip()
    folders = own, f"{os.getcwd()}/include/{multiarch}", f"{os.getcwd()}/include"
    flags = ["-nostdinc", *(f"-isystem{folder}" for folder in folders)]
    assert run("gcc", *flags, "-E", "-", stdin="#include <libiberty/demangle.h>").returncode == 1
    assert configure("--build-only", f"CFLAGS={' '.join(flags)}").returncode == 0
    source = "-D_GNU_SOURCE", "-I.", "utils/symbols/demangle.c"
    succeed("gcc", *flags, "-Wall", "-Werror", "-fsyntax-only", *source, cwd=ROOT)


def test_configure_refuses_another_cpu():
    result = configure(uname='[ "$1" = -m ] && echo riscv64 || echo Linux')
    assert result.returncode == 1
    assert "does not support the riscv64 CPU; it supports: aarch64 x86_64\n" in result.stderr


def test_a_cross_build_keeps_its_configuration_beside_the_native_one(tmp_path):
    write("arch/other/flags.mk", "")
    assert configure("--build-only").returncode == 0
    native = Path("config.mk").read_text()
    words = "--host", "other-linux-gnu", f"--sysroot={tmp_path}", "--build-dir=cross"
    result = configure(*words, **{"other-linux-gnu-gcc": ""})
    assert result.stdout.endswith("now run make BUILD=cross\n"), result.stderr
    assert Path("config.mk").read_text() == native
    show = "--eval=show: ; @echo $(ARCH) $(AR) $(CC)"
    shown = succeed("make", "-sf", ROOT / "Makefile", "BUILD=cross", show, "show").stdout
    assert shown == f"other other-linux-gnu-ar other-linux-gnu-gcc --sysroot={tmp_path}\n"


@pytest.mark.parametrize(
    "words, message",
    [
        ([], "other-linux-gnu-gcc is missing"),
        (["CC=cc"], "not for other; --host names the CPU"),
        (["--sysroot=/absent"], "the sysroot /absent is not a directory"),
        (["--install-deps"], "--install-deps cannot install packages for --host"),
        (["CC=picky"], "libzstd-dev\nconfigure: install their builds for other-linux-gnu"),
    ],
)
def test_configure_says_what_a_cross_build_lacks(words, message):
    write("arch/other/flags.mk", "")
    picky = 'case "$*" in *-lzstd*) exit 1;; esac'
    result = configure("--host=other-linux-gnu", *words, picky=picky)
    assert result.returncode == 1
    assert message in result.stderr


def test_configure_keeps_the_prefix(tmp_path):
    assert configure("--prefix=/opt/xt").returncode == 0
    assert "prefix = /opt/xt\n" in (tmp_path / "config.mk").read_text()


def test_runtime_needs_libc_alone_and_exports_only_its_hooks():
    needed = re.findall(r"NEEDED.*\[(.*)\]", succeed("readelf", "-d", RUNTIME).stdout)
    assert needed == ["libc.so.6"]
    exported = succeed("nm", "-Dj", "--defined-only", RUNTIME).stdout.split()
    hooks = r"_?mcount|__fentry__|__cyg_profile_\w+|_*mon\w+|_mcleanup|__gmon_start__"
    hooks += r"|\w*longjmp\w*|_exit|xtrace_((python_)?api|keeper_start|keeper_reap|fork_depth)_1"
    hooks += "|xtrace_record_(begin|end)|xtrace_attach(_status)?_1|InitializeInjectionNvtx[^_]+"
    wrappers = r"system|popen|f?exec\w+|posix_spawnp?|vfork|syscall|dl\w+|__asan_default_options"
    wrappers += "|prctl|pthread_setname_np"
    assert [name for name in exported if not re.fullmatch(f"{hooks}|{wrappers}", name)] == []
