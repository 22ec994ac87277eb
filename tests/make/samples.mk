# `make sample-proof` compares record --sample with perf on five real programs, and then measures its
# cost. It uses the environment of `make test-frameworks`.

.PHONY: sample-proof
sample-proof: all
	$(MAKE) test-frameworks PYTEST_FLAGS='-n0 -s -k agree_with_perf'
	$(TEST_SCRIPT) tests/bench/stack_samples.py $(XTRACE) "$(abspath $(FRAMEWORKS))/bin/python" \
		$(BENCH_FLAGS)
