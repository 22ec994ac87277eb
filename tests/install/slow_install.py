"""Every way of installing, with the tools fetched from the package index. Most of them compile."""

import os
import shutil
from pathlib import Path

import pytest
from harness import ROOT, interpreter, on_pythons, run, since, succeed, write
from installs import assert_works, copy_checkout


def with_pip(python):
    succeed(python, "-m", "venv", "env")
    if python.version < (3, 7):  # whose own pip knows neither pyproject.toml nor the wheel's tag
        succeed("env/bin/pip", "install", "--upgrade", "pip")
    return Path("env").absolute()


def pip_install(*words, **options):
    # The compiler's speed is not under test.
    return succeed("env/bin/pip", "install", *words, env={"CFLAGS": "-O0", **options})


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    succeed("make", "-C", ROOT, "wheel", f"WHEEL_DIR={folder}")
    return next(folder.iterdir())


@on_pythons(*since("3.6"))
def test_one_wheel_serves_every_python(python, wheel):
    environment = with_pip(python)
    pip_install("--no-index", wheel)
    assert_works(environment)
    succeed("env/bin/pip", "uninstall", "--yes", "xtrace")
    assert [path for path in environment.rglob("*xtrace*") if path.is_file()] == []


@on_pythons("3.7", "system")
def test_from_a_folder(python):
    checkout = copy_checkout("my checkout")
    before = set(checkout.iterdir())
    environment = with_pip(python)
    pip_install(checkout)
    assert set(checkout.iterdir()) == before
    shutil.rmtree(checkout)
    assert_works(environment)


def test_python_3_6_is_told_to_use_the_wheel():
    with_pip(interpreter("3.6"))
    result = run("env/bin/pip", "install", copy_checkout())
    assert result.returncode != 0 and "install the wheel" in result.stdout + result.stderr


def test_from_git():
    checkout = copy_checkout()
    git = "git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for words in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        succeed(*git, *words)
    environment = with_pip(interpreter("3.14"))
    pip_install(f"git+file://{checkout}")
    shutil.rmtree(checkout)
    assert_works(environment)
    assert list(environment.glob("lib/*/site-packages/xtrace.libs/libelf*"))


def test_from_an_sdist_where_no_notices_can_be_found(python):
    environment = with_pip(python)
    pip_install("build")
    succeed("env/bin/python", "-m", "build", "--sdist", "--outdir=dist", copy_checkout())
    write("tools/dpkg-query", "#!/bin/sh\nexit 1\n").chmod(0o755)
    path = f"{os.path.abspath('tools')}:{os.environ['PATH']}"
    result = pip_install("-v", f"dist/{os.listdir('dist')[0]}", PATH=path)
    assert "xtrace will use this system's libraries" in result.stdout + result.stderr
    assert_works(environment)
    refused = run("make", "-C", ROOT, "wheel", f"WHEEL_DIR={os.getcwd()}", env={"PATH": path})
    assert "cannot bundle its libraries: neither dpkg nor rpm" in refused.stdout + refused.stderr


def test_module_is_typed(python, wheel):
    with_pip(python)
    pip_install(wheel, "mypy")
    write("use.py", "import xtrace\ncalls: str = xtrace.load().rows[0].calls\n")
    assert 'expression has type "int"' in run("env/bin/mypy", "--strict", "use.py").stdout
