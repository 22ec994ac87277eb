# The assembler reads these, so the compiler's list of dependencies lacks them. Link-time
# optimisation could part the labels from the code that uses them.
$(call objects,utils/page/assets.c): $(wildcard utils/page/web/*)
$(call objects,utils/page/assets.c): override CFLAGS += -fno-lto
