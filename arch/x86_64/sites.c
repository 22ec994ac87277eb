#include "arch/sites.h"

#include <string.h>

#define PROLOGUE_REACH 96u
#define CALL_SIZE 5u
#define CALL_RELATIVE 0xe8

/* gcc wraps the hook in `push %r10` and `pop %r10` where r10 is a nested function's chain. */
static bool pops_static_chain(uintptr_t pc)
{
	const uint8_t *code = (const uint8_t *)pc;

	return code[0] == 0x41 && code[1] == 0x5a;
}

/*
 * To align its stack beyond 16 bytes, gcc may run `push -8(%r10)` (or r13) and `push %rbp`. What
 * lies above the frame pointer is then only a copy of the return address.
 */
static bool copies_return_address(uintptr_t pc, uintptr_t code_start)
{
	uintptr_t from = pc - code_start < PROLOGUE_REACH ? code_start : pc - PROLOGUE_REACH;

	return memmem((void *)from, pc - from, "\x41\xff\x72\xf8\x55", 5) ||
	       memmem((void *)from, pc - from, "\x41\xff\x75\xf8\x55", 5);
}

bool arch_site_is_unusual(uintptr_t pc, uintptr_t code_start)
{
	return pops_static_chain(pc) || copies_return_address(pc, code_start);
}

static uintptr_t *original_of_copy(uintptr_t *copy, uintptr_t caller_stack)
{
	uintptr_t *original = (uintptr_t *)caller_stack - 1;
	uintptr_t distance = (uintptr_t)original - (uintptr_t)copy;

	/* The copy sits just below an address that was aligned downwards from the original. */
	uintptr_t alignment = (uintptr_t)(copy + 1) & -(uintptr_t)(copy + 1);

	if (distance && distance % 8 == 0 && distance <= alignment + 16 && distance <= 8192 &&
	    *original == *copy)
		return original;
	return NULL;
}

uintptr_t *arch_site_return_slot(uintptr_t pc, uintptr_t *usual,
				 struct arch_site_registers registers)
{
	/* Only under __fentry__ is the pushed chain what lies in the usual slot. */
	if (pops_static_chain(pc) && *usual == registers.saved[1])
		return usual + 1;

	uintptr_t *slot = original_of_copy(usual, registers.saved[1]);

	if (!slot)
		slot = original_of_copy(usual, registers.r13);
	return slot ? slot : usual;
}

/* The target of a relative call, or the GOT entry of an indirect one, that ends at `end`. */
static uintptr_t call_operand(uintptr_t end)
{
	const uint8_t *code = (const uint8_t *)(end - CALL_SIZE);
	int32_t offset;

	if (code[0] != CALL_RELATIVE && code[0] != 0x15)
		return 0;
	memcpy(&offset, code + 1, sizeof(offset));
	return end + (uintptr_t)(intptr_t)offset;
}

bool arch_site_opens_function(uintptr_t pc, uintptr_t function, uintptr_t code_start)
{
	if (function < code_start || pc < function + CALL_SIZE || pc - function > 1024)
		return false;

	uintptr_t hook = call_operand(pc);

	for (uintptr_t end = function + CALL_SIZE; hook && end < pc; end++)
		if (call_operand(end) == hook)
			return false;
	return hook != 0;
}
