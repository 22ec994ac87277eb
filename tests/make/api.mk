.PHONY: bench-api
bench-api: all
	$(TEST_SCRIPT) tests/bench/api.py $(XTRACE) $(BENCH_FLAGS)
