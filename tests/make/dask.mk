# xtrace.dask on real clusters: first on one host, and then on three, which are namespaces of this
# machine. It needs root and iproute2. The first run installs Dask, unless DASK=DIR has it.

OWN_DASK = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/xtrace/pythons/dask
DASK = $(OWN_DASK)
WITH_DASK = PYTHONPATH="$(abspath $(BUILD))/python" XTRACE_BUILD=$(BUILD) "$(abspath $(DASK))/bin/python"

.PHONY: dask test-dask dask-proof
dask: all $(if $(filter $(OWN_DASK),$(DASK)),$(OWN_DASK)/packages.txt)

test-dask: dask
	$(IN_PRIVATE) sh -c 'ip link set lo up && $(WITH_DASK) -m pytest "$$@"' sh \
		tests/jobs/dask_cases.py $(PYTEST_FLAGS)

dask-proof: dask
	$(IN_PRIVATE) env $(WITH_DASK) tests/jobs/dask_proof.py $(BUILD)/dask-proof

$(OWN_DASK)/packages.txt: tests/jobs/dask-packages.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	cp $< $@
