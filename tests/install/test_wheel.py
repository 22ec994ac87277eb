"""The wheel. It is packed from the build under test; slow_install.py also compiles from source."""

import fcntl
import os
import re
import shutil
import signal
import zipfile
from pathlib import Path

import interpreters
import pytest
from api import WITH_PACKAGE
from harness import BUILD, LOADER, ROOT, XTRACE, interpreter, on_pythons, run, succeed, write
from installs import assert_works, new_environment


def tools_path():
    return {"PATH": f"{interpreter('tools').path.parent}:{os.environ['PATH']}"}


def pip(*words):
    return succeed(interpreter("tools"), "-m", "pip", *words)


@pytest.fixture
def wheel():
    """Built once, by whichever worker comes first."""
    folder = Path(os.environ["XDG_CACHE_HOME"]).parent / "dist"
    folder.mkdir(exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not list(folder.glob("*.whl")):
            settings = f"BUILD={os.path.relpath(BUILD, ROOT)}", f"WHEEL_DIR={folder}"
            settings += f"WHEEL_PYTHON={interpreter('tools')}", "WHEEL_FLAGS=--no-build-isolation"
            succeed("make", "-C", ROOT, "wheel", *settings, env=tools_path())
    (only,) = folder.glob("*.whl")
    return only


def install(wheel, python, name="env"):
    environment = new_environment(python, name)
    pip("--python", environment / "bin/python", "install", "--no-index", "--no-compile", wheel)
    return environment


def test_auditwheel_confirms_the_tag(wheel):
    (tag,) = re.fullmatch(r"xtrace-[\d.]+-py3-none-(manylinux_\w+)\.whl", wheel.name).groups()
    shown = succeed(interpreter("tools"), "-m", "auditwheel", "show", wheel).stdout
    assert f'consistent with the following platform tag: "{tag}"' in " ".join(shown.split())


def test_every_bundled_library_has_its_notice_and_its_source(wheel):
    archive = zipfile.ZipFile(wheel)
    names = archive.namelist()
    shared = {found[1] for name in names if (found := re.search(r"/(lib\w+)[^/]*\.so", name))}
    assert {"libdw", "libelf", "libsqlite3", "libz"} <= shared
    (index,) = [name for name in names if name.endswith("/BUNDLED.txt")]
    folder, text = os.path.dirname(index), archive.read(index).decode()
    listed = re.findall(
        r"^(lib\w+) .*\n +Project: .*https.*\n +Licence: .*\n +Source: ", text, re.M
    )
    assert set(listed) == shared - {"libmcount", "libxtrace"} | {"libiberty"}
    for library in listed:
        assert b"Copyright" in archive.read(f"{folder}/{library}/copyright")
    for licence in ("libdw/LGPL-3", "libdw/GPL-3", "libelf/LGPL-3", "libiberty/LGPL-2.1"):
        assert b"GENERAL PUBLIC LICENSE" in archive.read(f"{folder}/{licence}")
    assert {"xtrace/py.typed", "xtrace/_native/include/xtrace.h"} <= set(names)


def test_wheel_needs_nothing_but_glibc_and_python(wheel):
    if run("unshare", "-rm", "true").returncode != 0:
        pytest.skip("this user cannot make a mount namespace")
    python = interpreter("3.14")
    environment = install(wheel, python)
    libc = Path(re.search(r"libc\.so\.6 => (\S+)", succeed("ldd", XTRACE).stdout)[1])
    glibc = "libc.so.6 libdl.so.2 libm.so.6 libpthread.so.0 librt.so.1 libutil.so.1".split()
    root = Path(f"{os.getcwd()}-root")
    for file in (Path(LOADER), *map(libc.with_name, glibc)):
        (root / file.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, root / file.relative_to("/"))
    script = f"""
        #!/bin/sh -e
        for folder in /proc /dev '{python.evaluate("sys.prefix")}' "$PWD"; do
            mkdir -p "{root}$folder"
            mount --rbind "$folder" "{root}$folder"
        done
        exec unshare --root='{root}' --wd="$PWD" "$@"
        """
    write("enter", script).chmod(0o755)
    assert run("unshare", "-rm", "./enter", "/bin/sh", "-c", ":").returncode == 127
    assert_works(environment, "unshare", "-rm", "./enter")


@on_pythons(*interpreters.NAMES[1:])
def test_package_compiles_and_imports(python):
    code = """if 1:
        import glob, os, xtrace
        for file in glob.glob(os.path.dirname(xtrace.__file__) + "/*.py"):
            compile(open(file, "rb").read(), file, "exec")
        print(sorted(name for name in xtrace.__all__ if not hasattr(xtrace, name)))
        """
    result = succeed(python, "-BWerror::SyntaxWarning", "-c", code, env=WITH_PACKAGE)
    assert result.stdout == "[]\n"


def test_program_sees_what_it_does_under_the_real_command(wheel, python):
    environment = install(wheel, python, "odd [name]*")
    assert_works(environment)
    (real,) = environment.glob("lib/*/site-packages/xtrace/_native/bin/xtrace")
    os.symlink(environment / "bin/xtrace", "link")

    def seen(*command, **options):
        show = "grep -E '^Sig(Ign|Blk)' /proc/self/status; env; ls /proc/self/fd; exit 3"
        result = run(*command, "record", "sh", "-c", show, env={"LC_ALL": ""}, **options)
        assert result.returncode == 3
        return re.sub(r"run-\w+|XTRACE_KEY=\w+", "", result.stdout)

    def ignore_sigpipe():
        signal.signal(signal.SIGPIPE, signal.SIG_IGN)

    assert seen(environment / "bin/xtrace") == seen("./link") == seen(real)
    assert seen("./link", preexec_fn=ignore_sigpipe) == seen(real, preexec_fn=ignore_sigpipe)
    by_module = seen(environment / "bin/python", "-m", "xtrace")
    assert by_module.splitlines()[:2] == seen(real).splitlines()[:2]


def test_command_finds_its_own_package_or_says_so(wheel):
    pip("install", "--no-index", "--no-compile", "--target=target", wheel)
    assert succeed("target/bin/xtrace", "--version").stdout.startswith("xtrace ")
    other = write("target/lib/python3.6/site-packages/xtrace/_native/bin/xtrace", "#!/bin/false\n")
    other.chmod(0o755)
    os.mkdir("target/lib/python3.6/site-packages/xtrace-0.0.0.dist-info")
    succeed("target/bin/xtrace", "--version")

    result = run(shutil.copy("target/bin/xtrace", "./copy"))
    assert result.returncode == 127
    assert "cannot find the Python package" in result.stderr


def test_pytest_finds_the_plugin(wheel):
    pip("install", "--no-index", "--no-compile", "--target=target", wheel)
    write("test_a.py", "def test_a(): pass")
    words = "-m", "pytest", "-pno:asyncio", "--xtrace-update"
    succeed(interpreter("tools"), *words, env={"PYTHONPATH": os.path.abspath("target")})
    assert os.path.exists("xtrace-baselines/test_a.py.baseline")


def test_source_install_names_a_missing_library():
    write("picky", '#!/bin/sh\ncase "$*" in *-lzstd*) exit 1;; esac\n').chmod(0o755)
    words = "-m", "pip", "install", "--no-build-isolation", "--no-index", "--target=target", ROOT
    result = run(interpreter("tools"), *words, env={"CC": os.path.abspath("picky")})
    assert result.returncode != 0
    assert "missing, to build: libzstd-dev\n" in result.stdout + result.stderr
    assert "Traceback" not in result.stdout + result.stderr
