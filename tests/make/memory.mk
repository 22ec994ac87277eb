# `make memory-proof` compares the totals of record --memory with memray's and tracemalloc's.

.PHONY: memory-proof
memory-proof: all
	$(TEST_SCRIPT) tests/bench/heap.py $(XTRACE)
