# `make load-rare-slow` takes ten minutes; see tests/support/rare_slow.py --help for LOAD_FLAGS.
# `make bench-triggers` measures what triggers cost the functions that have none.

.PHONY: load-rare-slow bench-triggers

load-rare-slow: all
	XTRACE_BUILD=$(BUILD) $(TEST_SCRIPT) tests/support/rare_slow.py $(LOAD_FLAGS)

bench-triggers: all
	$(TEST_SCRIPT) tests/bench/triggers.py $(XTRACE) $(BENCH_FLAGS)
