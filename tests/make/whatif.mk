.PHONY: bench-whatif
bench-whatif: all
	$(PYTHON) tests/bench/whatif.py $(XTRACE) $(WHATIF_FLAGS)
