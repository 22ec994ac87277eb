# The port to aarch64, cross-built and run on an emulated machine. tests/aarch64/parts.py lists the
# parts that PARTS may name; PYTEST_FLAGS reaches the guest's pytest.

AARCH64 = $(BUILD)/aarch64
AARCH64_SYSROOT = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/xtrace/aarch64/system
AARCH64_SCRIPT = PYTHONPATH=tests/support $(PYTHON)

make_aarch64 = $(MAKE) --no-print-directory BUILD=$(1) WERROR=-Werror
configure_aarch64 = ./configure --host=aarch64-linux-gnu --sysroot=$(AARCH64_SYSROOT) \
	--build-dir=$(1) CC=aarch64-linux-gnu-gcc LDFLAGS= CFLAGS='$(2)'

.PHONY: aarch64-root aarch64-build aarch64-wheel test-aarch64 aarch64-quick-build aarch64-quick

aarch64-root:
	$(Q)$(AARCH64_SCRIPT) tests/aarch64/root.py system kernel

aarch64-build: aarch64-root
	$(Q)[ -e $(AARCH64)/config.mk ] || $(call configure_aarch64,$(AARCH64),-O2 -g)
	+$(Q)$(call make_aarch64,$(AARCH64)) all $(AARCH64)/demo/smooth.so

aarch64-wheel: aarch64-build
	+$(Q)$(call make_aarch64,$(AARCH64)) wheel WHEEL_DIR=$(AARCH64)/dist

test-aarch64: aarch64-build $(if $(filter wheel,$(or $(PARTS),wheel)),aarch64-wheel)
	$(AARCH64_SCRIPT) tests/aarch64/prove.py $(AARCH64) $(PARTS) -- $(PYTEST_FLAGS)

# For CI. Only the runtime is optimised, which halves the compiler's time. `make lint` reads only
# this CPU's folder of arch/, so the other is linted here.
QUICK = $(BUILD)/aarch64-quick

aarch64-quick-build: aarch64-root
	$(Q)[ -e $(QUICK)/config.mk ] || $(call configure_aarch64,$(QUICK),-O2)
	+$(Q)$(call make_aarch64,$(QUICK)) CFLAGS=-O2 $(QUICK)/lib/xtrace/libmcount.so
	+$(Q)$(call make_aarch64,$(QUICK)) CFLAGS=-O0 all

aarch64-quick: aarch64-quick-build
	+$(Q)$(MAKE) --no-print-directory aarch64-smoke aarch64-lint

.PHONY: aarch64-smoke aarch64-lint
aarch64-smoke:
	$(AARCH64_SCRIPT) tests/aarch64/prove.py $(QUICK) smoke

aarch64-lint:
	+$(Q)$(call make_aarch64,$(QUICK)) lint-layers \
		$(addprefix tidy/,$(wildcard arch/aarch64/*.c arch/aarch64/*/*.c))
