# Fuzzers and sanitizers. Their builds are below $(BUILD), and made with clang.
#
# `make fuzz` is a short run from a fixed seed. For a longer one:
#     make fuzz-reader FUZZ_FLAGS='-runs=-1 -seed=0 -max_total_time=600'
# An input that fails is left in $(BUILD)/fuzz/; give it to the fuzzer in $(BUILD)/asan/ again.

FUZZ_RUNS_reader = 6000
FUZZ_RUNS_planner = 3000
SANITIZED_TESTS = cli/test_cli.py recorder/test_storage.py waits/test_whatif.py \
	$(patsubst %,readers/test_%.py,damage filters views report summary)

# The fuzzers are linked from the same objects as the sanitized commands.
SANITIZERS = -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
make_with = $(MAKE) --no-print-directory CC=clang BUILD=$(BUILD)/$(1) \
	CFLAGS='-O1 -gline-tables-only -fno-omit-frame-pointer $(2)'

# Older sanitizers fail at random under the wider address randomisation of newer kernels.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)

.PHONY: fuzz fuzzers fuzz-reader fuzz-planner sanitize sanitized-build sanitize-commands sanitize-ring
.PHONY: sanitize-parts clang-runtime test-clang

fuzz: fuzz-reader fuzz-planner

fuzzers: sanitized-build
	+$(Q)$(call make_with,asan,$(SANITIZERS)) $(BUILD)/asan/fuzz-reader $(BUILD)/asan/fuzz-planner
	$(Q)rm -rf $(BUILD)/fuzz/corpus
	$(Q)$(TEST_SCRIPT) tests/fuzz/seeds.py $(BUILD)/fuzz/corpus

fuzz-reader fuzz-planner: fuzz-%: fuzzers
	cd $(BUILD)/fuzz && $(FIXED_ADDRESSES) ../asan/$@ -seed=1 -runs=$(FUZZ_RUNS_$*) -max_len=16384 \
		-reload=0 -timeout=60 -malloc_limit_mb=1100 $(FUZZ_FLAGS) corpus/$* 2>$*.log || \
		{ tail -n 100 $*.log; exit 1; }
	@tail -n 1 $(BUILD)/fuzz/$*.log

sanitize: sanitize-commands sanitize-ring sanitize-parts

sanitized-build:
	+$(Q)$(call make_with,asan,$(SANITIZERS)) all

sanitize-commands: sanitized-build
	XTRACE_BUILD=$(BUILD)/asan $(FIXED_ADDRESSES) $(PYTHON) -m pytest -q $(PYTEST_FLAGS) \
		$(SANITIZED_TESTS:%=tests/%)

sanitize-ring:
	+$(Q)$(call make_with,tsan,-fsanitize=thread) $(BUILD)/tsan/ring-race
	cd $(BUILD)/tsan && rm -f ./*.ring && $(FIXED_ADDRESSES) ./ring-race

# This shares its builds with the two above, and so waits for them.
sanitize-parts: all sanitized-build sanitize-ring
	+$(Q)$(call make_with,asan,$(SANITIZERS)) $(BUILD)/asan/sums $(BUILD)/asan/events
	+$(Q)$(call make_with,tsan,-fsanitize=thread) $(BUILD)/tsan/sums $(BUILD)/tsan/events
	XTRACE_BUILD=$(BUILD) XTRACE_READERS=$(BUILD)/asan $(FIXED_ADDRESSES) $(PYTHON) -m pytest -q \
		--system-python-only tests/readers/test_parts.py tests/readers/test_net_clock.py
	XTRACE_BUILD=$(BUILD) XTRACE_READERS=$(BUILD)/tsan $(FIXED_ADDRESSES) $(PYTHON) -m pytest -q \
		--system-python-only tests/readers/test_parts.py

# The hooks depend on what the compiler makes of them, so they are also tested as clang builds them.
# The commands do not, and the sanitized build has shown that clang can compile those.
clang-runtime: all
	+$(Q)$(MAKE) --no-print-directory CC=clang BUILD=$(BUILD)/clang $(RUNTIME:$(BUILD)/%=$(BUILD)/clang/%)
	$(Q)install -D -t $(BUILD)/clang/bin $(XTRACE)
	$(Q)install -t $(BUILD)/clang/lib/xtrace $(HELPER)

test-clang: clang-runtime
	XTRACE_BUILD=$(BUILD)/clang $(PYTHON) -m pytest -q $(PYTEST_FLAGS) -k 'not clang' \
		tests/native/test_native.py tests/native/test_unwinding.py

# The rest is for the builds that those start.

$(BUILD)/fuzz-reader: $(call objects,tests/fuzz/reader.c) $(UTILS)
$(BUILD)/fuzz-reader: LIBRARIES += -fsanitize=fuzzer -Wl,--wrap=binary_open,--wrap=realpath

$(BUILD)/fuzz-planner: $(call objects,tests/fuzz/planner.c $(filter-out cmds/%,$(HELPER_SOURCES))) $(UTILS)
$(BUILD)/fuzz-planner: LIBRARIES += -fsanitize=fuzzer

$(BUILD)/ring-race: $(call objects,tests/recorder/ring_race.c libmcount/core/ring.c \
	$(addprefix libmcount/os/,sys.c descriptor.c lineage.c watch.c filters.c bpf.c) arch/$(ARCH)/calls.S \
	utils/format/ring_reader.c utils/format/job.c utils/base/file.c utils/base/memory.c)
$(BUILD)/ring-race: LIBRARIES = -pthread -Wl,--wrap=mmap,--wrap=munmap,--wrap=pread,--wrap=sys_sleep

$(BUILD)/sums: $(call objects,tests/readers/sums.c) $(UTILS)
$(BUILD)/events: $(call objects,tests/readers/events.c) $(UTILS)

$(addprefix $(BUILD)/,fuzz-reader fuzz-planner ring-race sums events):
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@
