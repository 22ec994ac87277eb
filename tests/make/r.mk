# The tests of R on conda-forge's builds, with real packages, and the cost beside Rprof's.
# The first run installs them with micromamba, unless CONDA_R=DIR has them.

OWN_CONDA_R = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/xtrace/r
CONDA_R = $(OWN_CONDA_R)
WITH_CONDA_R = PATH="$(abspath $(CONDA_R))/bin:$$PATH" XTRACE_BUILD=$(BUILD)

.PHONY: test-r bench-r
test-r: all $(CONDA_R)/bin/Rscript
	$(WITH_CONDA_R) $(PYTHON) -m pytest -n $$(nproc) tests/r/*.py $(PYTEST_FLAGS)

# It uses the Rscript on PATH, which needs the package survival.
bench-r: all
	$(TEST_SCRIPT) tests/bench/r.py $(XTRACE) $(BENCH_FLAGS)

$(OWN_CONDA_R)/bin/Rscript:
	micromamba create -y -q -p $(OWN_CONDA_R) --override-channels -c conda-forge \
		r-base r-survival r-rcpp r-r6 r-reticulate rpy2
