"""R with real packages. Only make test-r runs these, with conda-forge's R first on PATH."""

import shutil
from pathlib import Path

from harness import record, write
from r_programs import own_tree, record_r, write_r


def stacks_of(trace):
    stack, stacks = [], []
    for event in trace.events("-F", "main"):
        if event["event"] == "enter":
            stack.append(event["name"])
            stacks.append(stack[:])
        elif event["event"] == "exit":
            stack.pop()
    return stacks


def test_coxph_has_its_c_routine_beneath_it():
    source = "library(survival)\nmain <- function() coxph(Surv(time, status) ~ age, lung)"
    trace = record("Rscript", write_r(source))
    assert ["main", "survival::coxph", "survival::coxph.fit", "Ccoxfit6"] in stacks_of(trace)
    assert trace.calls("-F", "coxfit6") == {"Ccoxfit6": 1}
    packages = {row["name"] for row in trace.report("--group-by", "package")["groups"]}
    assert "survival" in packages and "survival.so" not in packages


def test_compiled_calls_nest_when_all_of_r_is_patched():
    source = """
        leaf <- function() 1
        fail <- function() stop("no")
        main <- function() { leaf(); try(fail(), silent = TRUE); leaf() }
        """
    trace = record_r(source, "-F", "main", "-P", "*@libR", compiled=True)
    own = "main", "leaf", "fail"
    stacks = [[n for n in stack if n in own] for stack in stacks_of(trace) if stack[-1] in own]
    assert stacks == [["main"], ["main", "leaf"], ["main", "fail"], ["main", "leaf"]]
    assert trace.calls()["Rf_allocVector3"] and trace.gaps() == []


def test_rcpp_nests_its_callbacks_and_exceptions():
    write(
        "code.cpp",
        """
        #include <Rcpp.h>
        // [[Rcpp::export]]
        int call_twice(Rcpp::Function f) { f(); f(); return 0; }
        // [[Rcpp::export]]
        int refuse() { Rcpp::stop("no"); }
        """,
    )
    source = """
        library(stats); library(utils)
        Rcpp::sourceCpp("code.cpp")
        leaf <- function() 1
        fail <- function() stop("no")
        main <- function() {
          call_twice(leaf)
          try(call_twice(fail), silent = TRUE)
          try(refuse(), silent = TRUE)
          leaf()
        }
        """
    tree = own_tree(record_r(source, "-F", "main")).replace("sourceCpp_1_", "C_")
    assert tree == (
        "main(call_twice(C_call_twice(leaf leaf)) call_twice(C_call_twice(fail!)!)!"
        " refuse(C_refuse!)! leaf)"
    )


def test_rpy2_gives_one_tree():
    source = """
        import rpy2.rinterface as ri
        ri.initr()
        @ri.rternalize
        def back(): return leaf()
        leaf = ri.evalr("leaf <- function() 1")
        outer = ri.evalr("outer <- function(f) f()")
        def main(): outer(back)
        main()
        """
    python = Path(shutil.which("Rscript")).with_name("python")
    trace = record(f"--python={python}", write("script.py", source))
    (names,) = [names for names in stacks_of(trace) if names[-1] == "leaf"]
    assert [n for n in names if n in ("main", "outer", "back")] == ["main", "outer", "back"]


def test_reticulate_gives_one_tree():
    write("helper.py", "def middle(back): return back()")
    source = """
        library(stats); library(utils)
        helper <- reticulate::import_from_path("helper")
        leaf <- function() 1
        main <- function() helper$middle(leaf)
        """
    python = str(Path(shutil.which("Rscript")).with_name("python"))
    trace = record_r(source, env={"RETICULATE_PYTHON": python})
    (names,) = [names for names in stacks_of(trace) if names[-1] == "leaf"]
    assert names[0] == "main" and "helper.middle" in names


def test_r6_methods_go_by_their_names():
    source = """
        Stack <- R6::R6Class("Stack", public = list(push = function(x) private$grow()),
                             private = list(grow = function() 1))
        stacks <- list(Stack$new(), Stack$new())
        main <- function() for (stack in stacks) lapply(1, stack$push)
        """
    assert own_tree(record_r(source)) == "main(push(grow) push(grow))"
