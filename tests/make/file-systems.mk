# The cases, the API and the pytest plugin, with their data directories on other file systems.

FILE_SYSTEMS = overlay tmpfs fuse
FILE_SYSTEM_TESTS = python/test_cases.py $(patsubst %,api/test_%.py,in_process start_stop pytest_plugin)

.PHONY: test-file-systems

# Only the system's Python: what a file system can break does not depend on the interpreter.
test-file-systems: all
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && for kind in $(FILE_SYSTEMS); do \
		echo "==== on $$kind" && XTRACE_BUILD=$(BUILD) XTRACE_TEST_CACHE="$$scratch/cache" \
		tests/on-file-system $$kind "$$scratch/$$kind" $(PYTHON) -m pytest -q \
			-n $$(($$(nproc) + 1)) --basetemp="$$scratch/$$kind/tests" --system-python-only \
			$(PYTEST_FLAGS) $(FILE_SYSTEM_TESTS:%=tests/%) || exit; done
