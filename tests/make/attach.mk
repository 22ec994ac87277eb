# 34 rounds on each of 30 programs: over 1,000 times attach and detach. It takes a few minutes.

ATTACH_ROUNDS = 34

.PHONY: attach-proof
attach-proof: all
	ATTACH_ROUNDS=$(ATTACH_ROUNDS) XTRACE_BUILD=$(BUILD) $(PYTHON) -m pytest -n 2 \
		tests/attach/test_attach_rounds.py $(PYTEST_FLAGS)

.PHONY: bench-attach
bench-attach: all
	XTRACE_BUILD=$(BUILD) $(TEST_SCRIPT) tests/bench/attach.py
