# `make gate` holds xtrace's own reading commands to a baseline, and `make gate-update` renews it.
# They are instrumented and not optimised, so that the calls are those of the source under any
# compiler. `make gate-proof` and `make gate-history` take minutes; for GATE_FLAGS, see the --help of
# their scripts.

GATED = $(BUILD)/gate
GATED_COMMANDS = for command in report replay 'diff $(GATED)/input'; do \
	$(GATED)/bin/xtrace $$command -d $(GATED)/input >/dev/null || exit; done

.PHONY: gate gate-update gated-build gate-proof gate-history

gated-build:
	+$(Q)$(MAKE) --no-print-directory BUILD=$(GATED) CFLAGS='-O0 -g -finstrument-functions' \
		$(GATED)/bin/xtrace

gate gate-update: all gated-build
	$(Q)$(TEST_SCRIPT) tests/gate/workload.py $(GATED)/input
	$(XTRACE) check $(if $(filter %-update,$@),--update) tests/gate/xtrace.baseline --no-pager \
		--rules tests/gate/xtrace.rules --project . -d $(GATED)/data -- \
		sh -c "$(subst $$,\$$,$(GATED_COMMANDS))"

gate-proof: all
	$(TEST_SCRIPT) tests/gate/run.py $(XTRACE) $(GATE_FLAGS)

gate-history: all
	$(TEST_SCRIPT) tests/gate/history.py $(XTRACE) $(GATE_FLAGS)
