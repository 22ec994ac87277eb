"""R with native code and with Python, and recordings that begin while R is running."""

import os
import re
from pathlib import Path

from attaching import Attached, needs_ptrace, start
from harness import record, succeed, write
from perf_events import needs_perf_events
from r_programs import (
    LOAD,
    RSCRIPT,
    both_ways,
    build_routines,
    needs_r,
    own_tree,
    record_r,
    write_r,
)

pytestmark = needs_r

EVERY_WAY = (
    LOAD
    + """
back <- function() .Call("C_fail")
main <- function() {
  cat(.C("C_twice", 2L)[[1]], .Fortran("negate", 1)[[1]], .External("C_first", 7), "")
  for (i in 1:2) .Call("unlisted", i)
  try(.Call("C_call_back", back), silent = TRUE)
  .Call(getNativeSymbolInfo("C_call_back")$address, function() 1)
  cat(.Call("read_at", getNativeSymbolInfo("variable")$address))
}
"""
)


@both_ways
def test_routines_are_in_the_tree_under_their_registered_names(compiled):
    build_routines()
    trace = record_r(EVERY_WAY, compiled=compiled)
    assert trace.result.stdout == "4 -1 7 5"
    assert own_tree(trace) == (
        "main(C_twice negate C_first unlisted unlisted C_call_back(back(C_fail!)!)!"
        " C_call_back(<anonymous:main>) read_at)"
    )
    row = trace.rows()["C_twice"]
    assert (row["kind"], row["module"], Path(row["file"]).name) == (
        "native",
        "routines.so",
        "routines.c",
    )


def test_routines_can_be_filtered_patched_and_left_out():
    build_routines()
    assert record_r(EVERY_WAY, "-F", "C_twice", "-F", "first").tree() == "C_twice C_first"
    assert record_r(EVERY_WAY, "-P", "*@routines").tree("-F", "C_twice") == "C_twice(inner)"
    assert own_tree(record_r(EVERY_WAY, "--no-libcall")) == "main(back! <anonymous:main>)"


def test_a_library_can_be_unloaded_and_loaded_again():
    build_routines()
    source = f"""
        main <- function() for (i in 1:2) {{
          {LOAD}
          .C("C_twice", 1L); .Call("unlisted", 1)
          dyn.unload("routines.so")
        }}
        """
    assert own_tree(record_r(source)) == "main(C_twice unlisted C_twice unlisted)"


@needs_perf_events
def test_samples_lie_beneath_the_routine():
    build_routines()
    trace = record_r(LOAD + 'main <- function() .C("C_twice", 100000000L)', "--sample")
    stacks = re.sub(r" \(.*?\)", "", trace.read("export", "--format", "folded", "-o", "-"))
    assert "main;C_twice;inner [sampled]" in stacks


def test_python_and_r_make_one_tree(python):
    build_routines("void (*hook)(void); object to_python(void) { hook(); return R_NilValue; }")
    home = succeed("Rscript", "--default-packages=base", "-e", "cat(R.home())").stdout
    source = f"""
        import ctypes
        R = ctypes.CDLL("{home}/lib/libR.so", ctypes.RTLD_GLOBAL)
        R.R_ParseEvalString.argtypes = [ctypes.c_char_p, ctypes.c_void_p]
        top = ctypes.c_void_p.in_dll(R, "R_GlobalEnv")
        def run(code): R.R_ParseEvalString(code, top)
        def back(): run(b"leaf()")
        def main(): run(b"outer()")
        R.Rf_initEmbeddedR(3, (ctypes.c_char_p * 3)(b"R", b"--vanilla", b"--no-echo"))
        run(b'''{{ {LOAD}
            leaf <- function() 1
            outer <- function() {{ .Call("to_python"); leaf() }} }}''')
        hook = ctypes.CFUNCTYPE(None)(back)
        routines = ctypes.CDLL("./routines.so")
        ctypes.c_void_p.in_dll(routines, "hook").value = ctypes.cast(hook, ctypes.c_void_p).value
        main()
        R.Rf_endEmbeddedR(0)
        """
    env = {"R_HOME": home, "R_DEFAULT_PACKAGES": "base", "R_ENABLE_JIT": "0"}
    for options in [], ["--call-sites"]:
        trace = record(*options, f"--python={python}", write("script.py", source), env=env)
        tree = trace.tree("-F", "main", "-N", "*.from_param")
        assert tree.replace("R_ParseEvalString", "eval") == (
            "main(run(eval(outer(to_python(back(run(eval(leaf)))) leaf))))"
        )


def binding_of(program):
    """What R calls to begin a context."""
    base, library = re.search(r"(?m)^(\w+)-.* (/.*/libR\.so)$", program.file("maps")).groups()
    offset = re.search(r"(?m)^(\w+) .* Rf_begincontext", succeed("readelf", "-rW", library).stdout)
    with open(f"/proc/{program.pid}/mem", "rb", 0) as memory:
        return os.pread(memory.fileno(), 8, int(base, 16) + int(offset[1], 16))


@needs_ptrace
def test_a_running_r_is_recorded_twice_and_left_as_it_was():
    source = """
        leaf <- function() stats::rnorm(1)
        work <- function(count) { for (i in seq_len(count)) leaf(); count }
        main <- function() {
          input <- file("stdin", "r")
          leaf()
          cat("ready\\n")
          while (length(line <- readLines(input, 1))) cat(work(as.integer(line)), "\\n", sep = "")
        }
        """
    with start(*RSCRIPT, write_r(source)) as program:
        descriptors, hook = os.listdir(f"/proc/{program.pid}/fd"), binding_of(program)
        for count, options in (5, []), (7, ["-N", "base::readLines"]):
            with Attached(program.pid, *options) as attached:
                assert program.ask(count) == str(count)
            assert program.ask(100) == "100"
            calls = attached.trace.calls()
            assert (calls["leaf"], calls["stats::rnorm"], calls["rnorm"]) == (count,) * 3
            assert own_tree(attached.trace).startswith("^main(work(leaf(rnorm) ")
            assert attached.trace.gaps() == []
        assert os.listdir(f"/proc/{program.pid}/fd") == descriptors
        assert binding_of(program) == hook
        program.finish()
