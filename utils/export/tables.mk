# What the table of calls needs: SQLite, and the library that gives Python its Arrow stream.

LIBRARIES += -lsqlite3

ARROW = $(BUILD)/lib/xtrace/libxtrace-arrow.so
PROGRAMS += $(ARROW)
all: $(ARROW)

# Python loads it, so it is built as the runtime is, and never with a sanitizer.
$(ARROW): $(patsubst %,$(BUILD)/runtime/%.o,$(wildcard cmds/arrow/*.c))
	$(call say,LINK,$@)
	$(Q)$(CC) $^ $(filter-out -pg -fsanitize% -flto%,$(LDFLAGS)) -shared -o $@
