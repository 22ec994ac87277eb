"""R's closures: their calls, their names, and how they end."""

import json
import shutil
from pathlib import Path

from harness import ROOT, Trace, build, record, write, xtrace
from r_programs import RSCRIPT, both_ways, needs_r, own_tree, record_r, write_r


@needs_r
@both_ways
def test_counts_are_exact(compiled):
    source = """
        fib <- function(n) if (n < 2) return(n) else fib(n - 1) + fib(n - 2)
        area <- function(shape) UseMethod("area")
        area.square <- function(shape) NextMethod()
        area.default <- function(shape) 1
        main <- function() {
          cat(fib(20))
          for (i in 1:100) eval(quote(area(structure(1, class = "square"))))
        }
        """
    trace = record_r(source, compiled=compiled)
    assert trace.result.stdout == "6765"
    calls = trace.calls("-F", "main")
    assert calls["fib"] == 21891
    assert {calls[name] for name in ("base::eval", "area", "area.square", "area.default")} == {100}
    assert "area(area.square(base::NextMethod(area.default)))" in trace.tree("-N", "*structure")
    rows = trace.rows("-F", "main")
    assert (rows["fib"]["kind"], rows["base::eval"]["module"]) == ("r", "base")


@needs_r
@both_ways
def test_a_function_goes_by_its_own_name(compiled):
    source = """
        square <- function(x) x * x
        same <- function(x) x
        alike <- function(x) x
        adder <- function(n) function(x) x + n
        make <- function() { made <- function() 1; made }
        main <- function() {
          helper <- function(x) x
          other <- helper
          lapply(1, square)
          Map(same, 1)
          do.call(alike, list(1))
          for (f in list(other, trimws, tools::file_ext)) f("a")
          sapply(1, function(i) i)
          one <- adder(1); two <- adder(2); box <- list(three = adder(3))
          one(0); two(0); box$three(0); one(0)
          make()()
        }
        """
    trace = record_r(source, compiled=compiled)
    assert own_tree(trace) == (
        "main(square same alike helper <anonymous:main> adder adder adder one two three one"
        " make made)"
    )
    calls = trace.calls("-F", "main", "-N", "base::loadNamespace")
    assert (calls["base::trimws"], calls["tools::file_ext"]) == (1, 1)


@needs_r
@both_ways
def test_local_functions_with_equal_code_keep_their_own_names(compiled):
    source = """
        make <- function() { up <- function(x) -x; down <- function(x) -x; list(up, down) }
        in_turn <- function() {
          yes <- function(x) x + 1; yes(1)
          no <- function(x) x + 1; no(1); lapply(1, no)
        }
        main <- function() for (i in 1:2) { in_turn(); for (f in make()) f(1) }
        """
    once = "in_turn(yes no no) make up down"
    assert own_tree(record_r(source, compiled=compiled)) == f"main({once} {once})"


@needs_r
def test_a_global_function_keeps_its_first_name():
    source = """
        first <- function() 1
        alias <- first
        wrapped <- function(x) x
        each <- Vectorize(wrapped)
        rm(wrapped)
        for (f in list(first)) f()
        main <- function() { alias(); each(1:2) }
        """
    assert own_tree(record_r(source)) == "main(first each(wrapped wrapped))"


@needs_r
def test_a_closure_with_no_parameters_and_a_bare_body_goes_by_its_variable():
    source = """
        invisible(compiler::enableJIT(0))
        make <- function(n) function() n
        one <- make(1)
        assign("two", make(2))
        main <- function() { one(); two(); make(3)() }
        """
    assert own_tree(record_r(source)) == "main(one two make <anonymous>)"


@needs_r
def test_a_freed_functions_address_does_not_pass_its_name_on():
    source = """
        main <- function() for (i in 1:40) {
          name <- paste0("f", i)
          eval(parse(text = sprintf("(function() { %s <- function(x) x + 1; %1$s(1) })()", name)))
          eval(parse(text = sprintf("g%d <- function() 1 + 1; g%1$d(); rm(g%1$d)", i)), globalenv())
          gc(full = i %% 20 == 0)
        }
        """
    calls = record_r(source).calls()
    assert {calls[f"{letter}{i}"] for letter in "fg" for i in range(1, 41)} == {1}


@needs_r
def test_s4_methods_are_named_by_their_classes():
    source = """
        library(methods)
        setGeneric("area", function(shape, ...) standardGeneric("area"))
        setMethod("area", "numeric", function(shape, ...) 1)
        setMethod("area", "character", function(shape, ...) 2)
        main <- function() { area(1); area("a"); area(2L) }
        """
    assert own_tree(record_r(source, "-F", "main", "--no-libcall")) == (
        "main(area(area,numeric) area(area,character) area(area,numeric))"
    )


@needs_r
@both_ways
def test_errors_conditions_and_restarts_close_their_frames(compiled):
    source = """
        after <- function() NULL
        clean <- function() NULL
        fail <- function() stop("no")
        guarded <- function() { on.exit(clean()); fail() }
        tidy <- function() { on.exit(clean()); return(1) }
        warn <- function() { warning("hm"); after() }
        muffle <- function(condition) invokeRestart("muffleWarning")
        leave <- function() invokeRestart("out")
        force_it <- function(code) code
        early <- function() { force_it(return(1)); after() }
        endless <- function() endless()
        main <- function() {
          tryCatch(guarded(), error = identity); after()
          tidy()
          withCallingHandlers(warn(), warning = muffle)
          withRestarts(leave(), out = after)
          early()
          for (i in 1) force_it(break)
          after()
          options(expressions = 500)
          try(endless(), silent = TRUE); after()
        }
        """
    trace = record_r(source, compiled=compiled)
    assert own_tree(trace, "-N", "endless") == (
        "main(guarded(fail! clean)! after tidy(clean) warn(muffle! after) leave! after"
        " early(force_it!) force_it! after after)"
    )
    depths = [e["depth"] for e in trace.events("-F", "main") if e["name"] == "after"]
    assert depths[-1] == 1


@needs_r
def test_an_error_at_the_top_ends_every_call_and_keeps_the_status():
    source = """
        fail <- function() stop("no")
        main <- function() fail()
        """
    assert own_tree(record_r(source, status=1)).startswith("main(fail")
    go_on = "options(error = expression(NULL))\n" + source + "main()"
    assert own_tree(record_r(go_on)) == "main(fail!)! main(fail!)!"


@needs_r
def test_the_hook_forces_nothing_and_survives_the_collector():
    source = """
        delayedAssign("lazy", cat("forced"))
        makeActiveBinding("active", function() cat("active"), globalenv())
        ignore <- function(x) function() x
        main <- function() {
          kept <- function(a, b = 2) a + b
          before <- serialize(list(formals(kept), body(kept)), NULL)
          gctorture(TRUE)
          kept(1); lapply(1, function(i) ignore(cat("argument"))())
          gctorture(FALSE)
          ignore(cat("never"))
          cat("", identical(before, serialize(list(formals(kept), body(kept)), NULL)))
        }
        """
    assert record_r(source).result.stdout == "argument TRUE"


@needs_r
def test_files_and_lines_are_shown_where_r_keeps_them():
    write("lib.R", "\n# Adds one.\nincrease <- function(x)\n  x + 1 # (\nother <- function() 2\n")
    trace = record_r('source("lib.R", keep.source = TRUE)\nmain <- function() increase(1)')
    rows = trace.rows()
    assert (rows["increase"]["file"], rows["increase"]["line"]) == (
        str(Path("lib.R").absolute()),
        2,
    )
    assert not rows["main"]["file"]


@needs_r
def test_the_page_shows_a_function_of_r_with_its_source(page):
    write(
        "lib.R", "increase <- function(x)\n  x + 1 # (\nother <- \\(x) {\n  increase(x)\n}\nNULL\n"
    )
    record_r('source("lib.R", keep.source = TRUE)\nmain <- function() other(1)', "-F", "main")
    page.view()
    assert sorted(page.evaluate("data.sources.text")) == [
        "increase <- function(x)\n  x + 1 # (",
        "other <- \\(x) {\n  increase(x)\n}",
    ]


@needs_r
def test_summary_has_the_scripts_functions_and_folds_the_loading_of_packages():
    source = """
        library(stats)
        pause <- function() Sys.sleep(0.05)
        main <- function() pause()
        """
    rows = record_r(source).read("summary").splitlines()
    assert {"<import>", "main", "pause", "base::Sys.sleep"} <= {r.split()[-1] for r in rows if r}


@needs_r
def test_the_start_up_is_left_out_unless_asked_for():
    source = "main <- function() 1"
    assert record_r(source).tree() == "main"
    assert record_r(source, "--startup").calls()["base::.First.sys"] == 1


@needs_r
def test_forks_of_mclapply_are_followed():
    source = """
        work <- function(i) i * 2
        main <- function() cat(unlist(parallel::mclapply(1:6, work, mc.cores = 2)))
        """
    trace = record_r(source)
    assert trace.result.stdout == "2 4 6 8 10 12"
    children = [tree for tree in trace.trees("-F", "main") if tree.startswith("^main")]
    assert [tree.count("work") for tree in children] == [3, 3]
    assert trace.calls()["main"] == 1


@needs_r
def test_filters_and_triggers_work_while_recording():
    source = """
        leaf <- function() 1
        noisy <- function() leaf()
        step <- function() { noisy(); identity(leaf()) }
        last <- function() leaf()
        main <- function() { leaf(); step(); last(); leaf() }
        """
    assert record_r(source, "-F", "step", "-N", "noisy").tree() == "step(base::identity(leaf))"
    assert record_r(source, "-D", "2", "-N", "l*").tree() == "main(step)"
    xtrace("record", "--start-on", "noisy", "--stop-on", "last", *RSCRIPT, "script.R")
    assert Trace().tree() == "^main(^step(noisy(leaf) base::identity(leaf)))?"


@needs_r
def test_options_that_do_nothing_for_r_say_so():
    script = write_r("main <- function() identity(1)")
    said = xtrace(
        "record", "--call-sites", "-A", "main", "--lines", "main", *RSCRIPT, script
    ).stderr
    assert "-A 'main' matched only R functions" in said
    assert "--lines 'main' matched no Python function" in said
    assert Trace().tree() == "main(base::identity)"
    assert "main is an R function" in xtrace("annotate", "main").stderr


@needs_r
def test_check_fails_when_a_function_is_called_more():
    source = "leaf <- function() 1\nmain <- function() for (i in 1:{}) leaf()"
    assert (
        xtrace(
            "check", "--update", "calls.baseline", "--", *RSCRIPT, write_r(source.format(100))
        ).returncode
        == 0
    )
    assert xtrace("check", "calls.baseline", "--", *RSCRIPT, "script.R").returncode == 0
    result = xtrace("check", "calls.baseline", "--", *RSCRIPT, write_r(source.format(5000)))
    assert result.returncode == 1 and "leaf" in result.stdout


def test_an_r_that_cannot_be_hooked_gives_a_gap():
    source = """
        void Rf_begincontext(void) {}
        void setup_Rmainloop(void) { Rf_begincontext(); }
        int main(void) { setup_Rmainloop(); }
        """
    result = xtrace("record", build("static.c", source, "-rdynamic"))
    assert "this R calls its own functions directly" in result.stderr
    assert len(Trace().gaps()) == 1
    assert record(build("plain.c", "int main(void) {}", "-pg")).tree() == "main"


def test_a_stored_trace_of_r_is_read():
    shutil.copytree(ROOT / "tests/samples/format-1-r", "xtrace.data")
    trace = Trace()
    assert own_tree(trace) == "main(<anonymous:main>(C_same) <anonymous:main>(C_same) fail!)"
    rows = trace.rows()
    assert (rows["fail"]["kind"], rows["fail"]["line"]) == ("r", 1)
    assert (rows["C_same"]["kind"], trace.calls("-F", "same")["C_same"]) == ("native", 2)
    assert {"r", "native"} == {row["name"] for row in trace.report("--group-by", "kind")["groups"]}
    events = json.loads(trace.read("export", "--format", "chrome", "-o", "-"))["traceEvents"]
    assert {event["cat"] for event in events if event.get("name") == "base::lapply"} == {"r"}
    assert "base::lapply" in trace.read("graph", "main")
