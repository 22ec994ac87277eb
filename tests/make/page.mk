# The pages of 50-million-call traces. It takes minutes.

.PHONY: bench-page
bench-page: all
	$(TEST_SCRIPT) tests/bench/page.py $(XTRACE) $(BENCH_FLAGS)
