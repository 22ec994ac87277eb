/* What the helper and the runtime must agree on about patches. */
#pragma once

/* Of the jump that replaces an entry. */
#define ARCH_PATCH_SIZE 5
#define ARCH_PATCH_SPAN 5

/* The longest that instructions covering a jump can be. */
#define ARCH_MAX_DISPLACED 19

/* A thread may be between two of those instructions. */
#define ARCH_PATCH_MAY_SPLIT 1

/* Other cores notice by themselves that code has changed. */
#define ARCH_CODE_NEEDS_BARRIER 0

/* How far a patch may be from its target, and trampolines from any part of their binary. */
#define ARCH_BRANCH_REACH 0x7fffffff
#define ARCH_DATA_REACH 0x7fffffff

/*
 * How a trampoline begins, up to the displacement of the place that holds the hook's address:
 * mov %r11, -80(%rsp); lea 6(%rip), %r11; jmp *place(%rip)
 */
#define ARCH_HOOK_CODE "\x4c\x89\x5c\x24\xb0\x4c\x8d\x1d\x06\0\0\0\xff\x25"
#define ARCH_HOOK_SIZE 18

#define ARCH_JUMP_SIZE 14
#define ARCH_VENEER_SIZE ARCH_JUMP_SIZE
#define ARCH_THUNK_SIZE 48
#define ARCH_THUNK_ENTRY 16
