# The runtime has landing pads. It signs no return address, as libunwind 1.6 could not step out of it.
ARCH_RUNTIME_CFLAGS = -mgeneral-regs-only -mbranch-protection=bti

# With -fno-plt, calls between its own files would go through the table of offsets, as this linker
# does not relax them. An ifunc resolver may call a hook before that table is filled in.
ARCH_RUNTIME_CFLAGS += -fplt

LIBRARIES += -lcapstone

# Text and bytes then behave alike on every CPU.
COMMON += -fsigned-char
