# Every way of installing the Python package. It compiles several times, and needs a package index.

.PHONY: test-install
test-install: all
	XTRACE_BUILD=$(BUILD) $(PYTHON) -m pytest tests/install/slow_install.py $(PYTEST_FLAGS)

# The README's two commands, on a minimal Debian. It needs root and debootstrap, and takes over 2 GB.
# For FRESH_FLAGS, see tests/fresh-machine --help.
.PHONY: test-fresh
test-fresh:
	tests/fresh-machine $(FRESH_FLAGS) -- PYTEST_FLAGS='$(PYTEST_FLAGS)'
