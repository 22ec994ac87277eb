"""Running programs that use the Python package, as it is in the build."""

from harness import BUILD, Trace, record_default, succeed, write

WITH_PACKAGE = {"PYTHONPATH": str(BUILD / "python")}


def run_script(python, source, *arguments):
    """Runs a script by itself, with no xtrace command around it."""
    result = succeed(python, write("script.py", source), *arguments, env=WITH_PACKAGE)
    assert result.stderr == ""
    return result


def record_inside(python, source):
    """Runs a script that records itself into xtrace.data, and must lose nothing."""
    trace = Trace(result=run_script(python, source))
    assert trace.report()["complete"], trace.gaps()
    return trace


def record_outside(python, source, *words):
    return record_default(python, source, *words, env=WITH_PACKAGE)
