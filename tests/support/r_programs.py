"""Running R programs, with the Rscript that is first on PATH."""

import shutil
import textwrap
from pathlib import Path

import pytest
from harness import build, record, run, succeed, write


def obstacle():
    if not shutil.which("Rscript"):
        return "R is not installed; tests/install-r installs it"
    library = Path(succeed("R", "RHOME").stdout.strip(), "lib/libR.so")
    if "Rf_begincontext" not in run("readelf", "-rW", library).stdout:
        return "this R is linked statically or with -Bsymbolic; make test-r uses conda-forge's"
    return ""


OBSTACLE = obstacle()
needs_r = pytest.mark.skipif(bool(OBSTACLE), reason=OBSTACLE)

# R starts four times as fast without its default packages. Its JIT would add the compiler's calls.
RSCRIPT = ["env", "R_ENABLE_JIT=0", "Rscript", "--vanilla", "--default-packages=base"]

both_ways = pytest.mark.parametrize("compiled", [False, True], ids=["interpreted", "compiled"])

COMPILE = """
invisible(lapply(ls(), function(name)
  if (is.function(get(name))) assign(name, compiler::cmpfun(get(name)), globalenv())))
"""

# What the tests' routines need of R's API.
API = """
typedef struct object *object;
struct row { const char *name; void *function; int count; };
struct typed_row { const char *name; void *function; int count; void *types; };
extern object R_GlobalEnv, R_NilValue;
object Rf_eval(object, object), Rf_lang1(object), Rf_protect(object), CADR(object);
void Rf_unprotect(int), Rf_error(const char *, ...);
int R_registerRoutines(void *, void *, void *, void *, void *);
"""

ROUTINES = """
    __attribute__((noinline)) int inner(int n) { for (volatile int i = 0; i < n; i++); return n; }
    object call_back(object function) {
        object result = Rf_eval(Rf_protect(Rf_lang1(function)), R_GlobalEnv);
        Rf_unprotect(1);
        return result;
    }
    object fail(void) { Rf_error("failed"); }
    object first(object arguments) { return CADR(arguments); }
    void twice(int *n) { *n = 2 * inner(*n); }
    void negate_(double *x) { *x = -*x; }
    object unlisted(object x) { return x; }
    int variable = 5;
    object read_at(object pointer) {
        object Rf_ScalarInteger(int); int *R_ExternalPtrAddr(object);
        return Rf_ScalarInteger(*R_ExternalPtrAddr(pointer));
    }
    void R_init_routines(void *library) {
        static struct typed_row c[] = { { "C_twice", twice, 1 }, { 0 } };
        static struct typed_row fortran[] = { { "negate", negate_, 1 }, { 0 } };
        static struct row call[] = { { "C_call_back", call_back, 1 }, { "C_fail", fail }, { 0 } };
        static struct row external[] = { { "C_first", first, -1 }, { 0 } };
        R_registerRoutines(library, c, call, fortran, external);
    }
    """

LOAD = 'dyn.load("routines.so")\n'


def build_routines(more=""):
    return build("routines.c", API + ROUTINES + more, "-shared")


def write_r(source, compiled=False):
    """Writes a script that calls its own main()."""
    return write("script.R", textwrap.dedent(source) + COMPILE * compiled + "\ninvisible(main())\n")


def record_r(source, *words, compiled=False, **options):
    return record(*words, *RSCRIPT, write_r(source, compiled), **options)


def own_tree(trace, *options):
    """The calls in main(), without those of R's packages."""
    kept = {row["name"] for row in trace.functions(*options) if "::" not in row["name"]}
    stack = [[]]
    for event in trace.events("-F", "main", *options):
        if event["name"] not in kept:
            continue
        if event["event"] == "enter":
            stack.append(["^" * event.get("inherited", False) + event["name"]])
        else:
            name, *inner = stack.pop()
            inside = f"({' '.join(inner)})" if inner else ""
            stack[-1].append(name + inside + "!" * event.get("raised", False))
    return " ".join(stack[0])
