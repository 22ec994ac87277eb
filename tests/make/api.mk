.PHONY: bench-api
bench-api: all
	$(TEST_SCRIPT) tests/bench/api.py $(XTRACE) $(BENCH_FLAGS)

.PHONY: bench-plugin
bench-plugin: all
	$(TEST_SCRIPT) tests/bench/plugin.py $(XTRACE) $(BENCH_FLAGS)
