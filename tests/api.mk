.PHONY: bench-api
bench-api: all
	PYTHONPATH=tests $(PYTHON) tests/bench/api.py $(XTRACE) $(BENCH_FLAGS)
