# Every way of installing the Python package. It compiles several times, and needs a package index.

.PHONY: test-install
test-install: all
	XTRACE_BUILD=$(BUILD) $(PYTHON) -m pytest tests/slow_install.py $(PYTEST_FLAGS)
