# `make bench-instructions` counts the instructions that recording adds to a call.

.PHONY: bench-instructions

bench-instructions: all
	$(TEST_SCRIPT) tests/bench/instructions.py $(XTRACE)
