# Run ./configure first. $(BUILD) is laid out like an installed tree, so xtrace runs from there.

VERSION = 0.1.0
BUILD = build
SCDOC = scdoc
AR = $(CROSS)ar
STRIP = $(CROSS)strip

# ./configure --build-dir gives a build folder a configuration of its own.
CONFIG := $(firstword $(wildcard $(BUILD)/config.mk config.mk))

ifeq ($(filter clean distclean,$(MAKECMDGOALS)),)
ifeq ($(CONFIG),)
$(error run ./configure first)
endif
include $(CONFIG)
endif

WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wundef $(WERROR)
COMMON = -std=gnu11 -D_GNU_SOURCE -I. -I$(BUILD)/include $(WARNINGS)

# The trampolines save no vector registers, and a hook must not itself be instrumented or wrapped.
RUNTIME_CFLAGS = $(filter-out -pg -finstrument-functions -fsanitize% -flto%,$(CFLAGS)) -fPIC \
	-fvisibility=hidden -fno-plt -fno-stack-protector -fasynchronous-unwind-tables \
	-U_FORTIFY_SOURCE $(ARCH_RUNTIME_CFLAGS)
RUNTIME_LDFLAGS = $(filter-out -pg -fsanitize% -flto%,$(LDFLAGS)) -shared \
	-Wl,-soname,libmcount.so,-z,now,-z,nodelete,-z,defs,--as-needed -pthread -ldl
LIBRARIES = -Wl,--as-needed -ldw -lelf -lzstd -lz -llzma -liberty -lncursesw -ltinfo -lsqlite3 \
	-lm -pthread

-include arch/$(ARCH)/flags.mk

RUNTIME_SOURCES = $(wildcard libmcount/*/*.c libmcount/features/*/*.c arch/$(ARCH)/*.[cS]) \
	$(addprefix utils/format/,eh_frame.c job.c log.c name.c patch.c pattern.c \
		python_layout.c scope.c)
UTILS_SOURCES = $(filter-out $(HELPER_SOURCES),$(wildcard utils/*/*.c arch/$(ARCH)/attach/*.[cS]))
COMMAND_SOURCES = $(wildcard cmds/*.c)
HELPER_SOURCES = $(wildcard cmds/helper/*.c utils/patch/*.c arch/$(ARCH)/helper/*.c)

RUNTIME_OBJECTS = $(RUNTIME_SOURCES:%=$(BUILD)/runtime/%.o)
objects = $(1:%=$(BUILD)/objects/%.o)

XTRACE = $(BUILD)/bin/xtrace
RUNTIME = $(BUILD)/lib/xtrace/libmcount.so
HELPER = $(BUILD)/lib/xtrace/xtrace-helper
ARROW = $(BUILD)/lib/xtrace/libxtrace-arrow.so
LAUNCHER = $(BUILD)/objects/launcher
UTILS = $(BUILD)/objects/utils.a
manuals = $(patsubst doc/man/%.scd,$(BUILD)/share/man/man$(1)/%,$(wildcard doc/man/*.$(1).scd))
MANUALS = $(if $(SCDOC),$(foreach section,1 3 5,$(call manuals,$(section))))
HEADER = $(BUILD)/include/xtrace.h
PACKAGE = $(patsubst %,$(BUILD)/%,$(wildcard python/xtrace/*.py*)) $(BUILD)/python/xtrace/_native
# What make install copies, each to the same place below the prefix.
PROGRAMS = $(XTRACE) $(RUNTIME) $(HELPER) $(ARROW)
DATA = $(HEADER) $(MANUALS)
GENERATED = $(BUILD)/include/version.h
PYTHON_HEADERS = "$(SYSROOT)$$($(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')"
# Runs a script that imports the tests' modules.
TEST_SCRIPT = PYTHONPATH=tests/support:tests $(PYTHON)

.PHONY: all install uninstall wheel wheel-stage demo test test-suites bench lint format clean distclean
.PHONY: lint-layers lint-portability
.DELETE_ON_ERROR:

all: $(PROGRAMS) $(DATA) $(PACKAGE)

include $(wildcard tests/make/*.mk utils/*/*.mk)

# The link makes "arch/x.h" mean this CPU's x.h.
$(GENERATED): Makefile $(CONFIG)
	@mkdir -p $(@D)
	@ln -sfn "$$(realpath --relative-to=$(@D) arch/$(ARCH))" $(@D)/arch
	@echo '#define XTRACE_VERSION "$(VERSION)"' >$@

say = @mkdir -p $(@D) && printf '  %-6s %s\n' $(1) $(2)
Q = $(if $(V),,@)

$(BUILD)/runtime/%.o: % $(GENERATED)
	$(call say,CC,$<)
	$(Q)$(CC) $(COMMON) $(RUNTIME_CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/objects/%.o: % $(GENERATED)
	$(call say,CC,$<)
	$(Q)$(CC) $(COMMON) $(CFLAGS) -MMD -MP -c $< -o $@

$(UTILS): $(call objects,$(UTILS_SOURCES))
	$(Q)rm -f $@ && $(AR) qcs $@ $^

$(RUNTIME): $(RUNTIME_OBJECTS)
	$(call say,LINK,$@)
	$(Q)$(CC) $^ -Wl,--version-script=libmcount/symbols.map $(RUNTIME_LDFLAGS) -o $@

# Python loads it, so it is built as the runtime is, and never with a sanitizer.
$(ARROW): $(patsubst %,$(BUILD)/runtime/%.o,$(wildcard cmds/arrow/*.c))
	$(call say,LINK,$@)
	$(Q)$(CC) $^ $(filter-out -pg -fsanitize% -flto%,$(LDFLAGS)) -shared -o $@

# Not from the archive, out of which the linker would silently take either of two namesakes.
$(XTRACE): $(call objects,$(COMMAND_SOURCES) $(UTILS_SOURCES))
$(HELPER): $(call objects,$(HELPER_SOURCES)) $(UTILS)
$(LAUNCHER): $(call objects,cmds/launcher/main.c)
$(LAUNCHER): LIBRARIES =
$(XTRACE) $(HELPER) $(LAUNCHER):
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

.SECONDEXPANSION:
$(MANUALS): doc/man/$$(@F).scd
	$(call say,MAN,$@)
	$(Q)$(SCDOC) <$< >$@

# With PYTHONPATH=$(BUILD)/python, the Python package runs from here too.
$(HEADER) $(filter-out %/_native,$(PACKAGE)): $(BUILD)/%: %
	$(Q)install -D -m 644 $< $@

$(BUILD)/python/xtrace/_native:
	$(Q)mkdir -p $@ && ln -sf $(addprefix ../../../,bin lib include) $@

-include $(wildcard $(BUILD)/runtime/*/*/*.d $(BUILD)/runtime/*/*/*/*.d \
	$(BUILD)/objects/*/*.d $(BUILD)/objects/*/*/*.d $(BUILD)/objects/*/*/*/*.d)

# $(call install_in,FOLDER)
install_files = for file in $(3:$(BUILD)/%=%); do \
	install -D -m $(2) $(BUILD)/$$file "$(1)/$$file" || exit; done
install_in = $(call install_files,$(1),755,$(PROGRAMS)); $(call install_files,$(1),644,$(DATA))

install: all
	$(Q)$(call install_in,$(DESTDIR)$(prefix))
	@echo "installed in $(DESTDIR)$(prefix)"

uninstall:
	cd "$(DESTDIR)$(prefix)" && rm -f $(patsubst $(BUILD)/%,%,$(PROGRAMS) $(DATA))
	rmdir "$(DESTDIR)$(prefix)/lib/xtrace"

# pip fetches the backend's tools, unless WHEEL_FLAGS has --no-build-isolation.
WHEEL_PYTHON = $(PYTHON)
WHEEL_DIR = dist

wheel: all $(LAUNCHER)
	$(Q)rm -f "$(WHEEL_DIR)"/xtrace-$(VERSION)-*.whl
	MAKEFLAGS= $(WHEEL_PYTHON) -m pip wheel --no-deps --wheel-dir "$(WHEEL_DIR)" $(WHEEL_FLAGS) \
		--config-settings tree=$(BUILD) --config-settings bundle=required .

# What python/backend puts in a wheel.
wheel-stage: $(PROGRAMS) $(DATA) $(LAUNCHER)
	$(Q)$(call install_in,$(STAGE)/tree)
	$(Q)install -D -s --strip-program=$(STRIP) $(LAUNCHER) "$(STAGE)/scripts/xtrace"
	$(Q)printf '%s\n' '$(ARCH)' '$(subst ','\'',$(CC))' '$(CROSS)' '$(SYSROOT)' >"$(STAGE)/target"
	$(Q)cd "$(STAGE)/tree" && $(STRIP) --strip-debug $(PROGRAMS:$(BUILD)/%=%)

$(BUILD)/demo/smooth.so: doc/demo/smooth.pyx
	$(call say,CYTHON,$<)
	$(Q)$(PYTHON) -m cython $< -o $(@:.so=.c)
	$(Q)$(CC) -O2 -w -s -fPIC -shared $(@:.so=.c) -o $@ \
		-I$(PYTHON_HEADERS)

demo: all $(BUILD)/demo/smooth.so
	PYTHONPATH=$(BUILD)/demo $(XTRACE) record -d $(BUILD)/demo/data --python=$(PYTHON) doc/demo/prices.py
	$(XTRACE) replay -d $(BUILD)/demo/data --no-pager -F main
	$(XTRACE) report -d $(BUILD)/demo/data --no-pager -F main --sort self

# The build takes every core unless -j says otherwise. Tests spend some of their time waiting, so
# they get one more worker than there are cores; PYTEST_FLAGS=-n0 runs them one by one.
test: $(filter all demo,$(MAKECMDGOALS))
	@$(PYTHON) -c 'import xdist' 2>/dev/null || { echo "make test needs pytest and pytest-xdist;" \
		"./configure --install-deps installs them" >&2; exit 1; }
	+$(Q)$(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc)) all
	XTRACE_BUILD=$(BUILD) $(PYTHON) -m pytest -n $$(($$(nproc) + 1)) $(PYTEST_FLAGS)

test-suites: all
	$(TEST_SCRIPT) tests/suites/run.py $(XTRACE)

bench: all
	$(TEST_SCRIPT) tests/bench/run.py $(XTRACE) $(BENCH_FLAGS)

C_FILES = $(shell find arch cmds doc include libmcount tests utils -name '*.[ch]' -o -name '*.cc')
OTHER_CPUS = $(filter-out arch/$(ARCH)/%,$(patsubst %/flags.mk,%/%,$(wildcard arch/*/flags.mk)))
TIDY_TARGETS = $(addprefix tidy/,$(filter-out %.h $(OTHER_CPUS),$(C_FILES)))

lint: $(TIDY_TARGETS) lint-layers lint-portability
	@clang-format --dry-run --Werror $(C_FILES)
	ruff check .
	ruff format --check .
	mypy
	shellcheck configure .ci/run tests/install-* tests/make-sample tests/fresh-machine tests/on-file-system \
		tests/aarch64/guest/* tests/aarch64/make-sample

lint-layers: $(RUNTIME_OBJECTS) $(call objects,$(UTILS_SOURCES) $(COMMAND_SOURCES) $(HELPER_SOURCES))
	$(Q)CC="$(CC)" $(PYTHON) tests/layers.py $(BUILD) $^

lint-portability:
	$(Q)$(PYTHON) tests/portability.py

tidy/%: % $(GENERATED)
	@echo "  TIDY   $<"
	$(Q)clang-tidy --quiet $< -- $(if $(filter %.cc,$<),-std=c++17,$(COMMON) -isystem $(PYTHON_HEADERS)) \
		$(CROSS:%-=--target=%) $(SYSROOT:%=--sysroot=%)

format:
	@clang-format -i $(C_FILES)
	ruff format .

clean:
	rm -rf $(BUILD)

distclean: clean
	rm -f config.mk
