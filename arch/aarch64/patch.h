/* What the helper and the runtime must agree on about patches. */
#pragma once

/* A patch is one branch. It replaces the first instruction, or the one after a landing pad. */
#define ARCH_PATCH_SIZE 4
#define ARCH_PATCH_SPAN 8
#define ARCH_MAX_DISPLACED 8

/* No thread can be in the middle of a patch. */
#define ARCH_PATCH_MAY_SPLIT 0

/* Another core may run instructions that it has already fetched until it is interrupted. */
#define ARCH_CODE_NEEDS_BARRIER 1

/* How far a patch may be from its target, and trampolines from any part of their binary. */
#define ARCH_BRANCH_REACH 0x7fffffc
#define ARCH_DATA_REACH 0x7fffffff

/* A trampoline loads the hook's address into x16, and then has: adr x17, .+8; br x16 */
#define ARCH_HOOK_CODE "\x51\0\0\x10\0\x02\x1f\xd6"
#define ARCH_HOOK_SIZE 16

#define ARCH_JUMP_SIZE 20
#define ARCH_VENEER_SIZE 12
#define ARCH_THUNK_SIZE 64
#define ARCH_THUNK_ENTRY 16

/* A fixup is an offset in the trampolines, plus one of these. */
#define ARCH_FIXUP_DISTANCE 0 /* a number */
#define ARCH_FIXUP_PAGE 1     /* an adrp */
#define ARCH_FIXUP_JUMP 2     /* a veneer, which becomes one branch if that reaches */
