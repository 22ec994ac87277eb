# CPython's own regression suite, traced. REGRESSION_FLAGS may name modules; see run.py --help.

.PHONY: regression regression-quick

regression regression-quick: all
	$(TEST_SCRIPT) tests/regression/run.py $(XTRACE) \
		$(if $(filter %-quick,$@),--quick) $(REGRESSION_FLAGS)

# Every program in tests/cases, on every interpreter and in every mode.
.PHONY: test-cases
test-cases: all
	XTRACE_ALL_CASES=1 XTRACE_BUILD=$(BUILD) $(PYTHON) -m pytest tests/python/test_cases.py $(PYTEST_FLAGS)
