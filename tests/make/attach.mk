# 45 rounds on each of 30 programs. xtrace is killed in a fifth, which leaves over 1,000 whole ones.

ATTACH_ROUNDS = 45

.PHONY: attach-proof
attach-proof: all
	ATTACH_ROUNDS=$(ATTACH_ROUNDS) XTRACE_BUILD=$(BUILD) $(PYTHON) -m pytest -n 2 \
		tests/attach/test_attach_rounds.py $(PYTEST_FLAGS)

.PHONY: bench-attach
bench-attach: all
	XTRACE_BUILD=$(BUILD) $(TEST_SCRIPT) tests/bench/attach.py
