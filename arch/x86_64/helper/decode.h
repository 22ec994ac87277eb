/* What the planner must know of this CPU's binaries. */
#pragma once

#include "arch/common/instruction.h"
#include "arch/patch.h"

/* The DWARF numbers of the result register and the stack pointer. */
#define ARCH_DWARF_RESULT 0
#define ARCH_DWARF_STACK 7

/* At a function's entry: the CFA, the return address's column, and whether that is on the stack. */
#define ARCH_ENTRY_CFA 8
#define ARCH_ENTRY_RETURN 16
#define ARCH_ENTRY_HAS_PUSHED true

#define ARCH_ELF_MACHINE 62

/* The relocations that store a pointer: to a place in the binary, and to a symbol. */
#define ARCH_RELOCATION_RELATIVE 8
#define ARCH_RELOCATION_SYMBOL 1

#define ARCH_INSTRUCTION_ALIGNMENT 1

/* Of the marker with which a function may begin, for indirect branches. */
#define ARCH_LANDING_PAD_SIZE 4

/* A switch may have a table of 32-bit distances from the table's start to its cases. */
#define ARCH_HAS_RELATIVE_TABLES true

/* Globs for libunwind's functions, and the compilers' own thunks. */
#define ARCH_OWN_RETURN_GLOBS "_ULx86*", "_Ux86*", "__x86*"
