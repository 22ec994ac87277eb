# The tests that need PyTorch, Numba and other packages that are too large for `make test`. The first
# run installs several GB. FRAMEWORKS=DIR uses an environment that has them already, as it is.

OWN_FRAMEWORKS = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/xtrace/pythons/frameworks
FRAMEWORKS = $(OWN_FRAMEWORKS)

.PHONY: frameworks test-frameworks bench-operators
frameworks: all $(if $(filter $(OWN_FRAMEWORKS),$(FRAMEWORKS)),$(OWN_FRAMEWORKS)/packages.txt)

bench-operators: frameworks
	PYTHONPATH=$(BUILD)/python "$(FRAMEWORKS)/bin/python" tests/bench/operators.py

test-frameworks: frameworks
	XTRACE_FRAMEWORKS="$(abspath $(FRAMEWORKS))" XTRACE_BUILD=$(BUILD) $(PYTHON) -m pytest \
		tests/frameworks $(PYTEST_FLAGS)

$(OWN_FRAMEWORKS)/packages.txt: tests/frameworks/packages.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	cp $< $@
