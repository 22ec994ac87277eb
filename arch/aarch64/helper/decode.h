/* What the planner must know of this CPU's binaries. */
#pragma once

#include "arch/common/instruction.h"
#include "arch/patch.h"

/* The DWARF numbers of the result register and the stack pointer. */
#define ARCH_DWARF_RESULT 0
#define ARCH_DWARF_STACK 31

/* At a function's entry: the CFA, the return address's column, and whether that is on the stack. */
#define ARCH_ENTRY_CFA 0
#define ARCH_ENTRY_RETURN 30
#define ARCH_ENTRY_HAS_PUSHED false

#define ARCH_ELF_MACHINE 183

/* The relocations that store a pointer: to a place in the binary, and to a symbol. */
#define ARCH_RELOCATION_RELATIVE 1027
#define ARCH_RELOCATION_SYMBOL 257

#define ARCH_INSTRUCTION_ALIGNMENT 4

/* Of the marker with which a function may begin, for indirect branches. */
#define ARCH_LANDING_PAD_SIZE 4

/* A switch's cases cannot lie inside a patch of one instruction, so no table needs reading. */
#define ARCH_HAS_RELATIVE_TABLES false

/* Globs for libunwind's functions, and the pieces that clang cuts out of others. */
#define ARCH_OWN_RETURN_GLOBS "_ULaarch64*", "_Uaarch64*", "OUTLINED_FUNCTION_*"
