ARCH_RUNTIME_CFLAGS = -mgeneral-regs-only -fcf-protection=none
