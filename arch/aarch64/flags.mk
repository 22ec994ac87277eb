# The runtime has landing pads. It signs no return address, as libunwind 1.6 could not step out of it.
ARCH_RUNTIME_CFLAGS = -mgeneral-regs-only -mbranch-protection=bti
LIBRARIES += -lcapstone

# Text and bytes then behave alike on every CPU.
COMMON += -fsigned-char
