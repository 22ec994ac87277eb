"""What `make test-aarch64` runs besides the usual tests. It builds the demo and the wheel."""

import re
import sys

from harness import BUILD, ROOT, XTRACE, interpreter, on_pythons, record, succeed
from installs import assert_works, new_environment

NUMPY_TESTS = ["numpy._core.tests.test_indexing", "numpy.fft.tests.test_helper"]


def test_demo_shows_python_calling_cython_calling_numpy(python):
    demo = f"--python={python}", ROOT / "doc/demo/prices.py"
    trace = record(*demo, env={"PYTHONPATH": str(BUILD / "demo")})
    lines = [r"trend\(\) \{", r"numpy.array\(\);", r"smooth.moving_average\(\) \{", r"numpy.zeros"]
    assert re.search(r"\n.*\| +".join(lines), trace.replay("-F", "main"))


@on_pythons("wheels-3.14")
def test_numpy_s_own_tests_end_the_same_way_traced(python):
    words = ROOT / "tests/suites/run.py", XTRACE, "--python", python, "--modules", *NUMPY_TESTS
    print(succeed(sys.executable, *words, env={"PYTHONPATH": str(ROOT / "tests/support")}).stdout)


def test_the_wheel_installs_and_works_with_its_own_libraries():
    (wheel,) = BUILD.glob("dist/xtrace-*-manylinux_*_aarch64.whl")
    python = interpreter("3.14")
    environment = new_environment(python)
    flags = "--no-index", "--no-compile", wheel
    succeed(python, "-m", "pip", "--python", environment / "bin/python", "install", *flags)
    assert_works(environment)
    (helper,) = environment.glob("lib/*/site-packages/xtrace/_native/lib/xtrace/xtrace-helper")
    outside = re.findall(r"=> /(?:usr/)?lib/\S*/lib(\w+)", succeed("ldd", helper).stdout)
    assert set(outside) <= {"c", "m"} and "c" in outside
    assert list(environment.glob("lib/*/site-packages/*/licenses/bundled/libcapstone/copyright"))
