# Loads that take minutes, and so are no part of `make test`.

.PHONY: load
load: all
	XTRACE_BUILD=$(BUILD) $(PYTHON) -m pytest -s tests/recorder/slow_load.py $(PYTEST_FLAGS)
	$(TEST_SCRIPT) tests/bench/scaling.py $(XTRACE)
