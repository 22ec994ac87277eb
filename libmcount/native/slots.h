/*
 * For a CPU with a link register. A function that calls a hook after its prologue has saved its
 * return address wherever its compiler chose, so the slot and the position come from the binary's
 * unwind table. That is read once for each call of a hook.
 */
#pragma once

#include "arch/hot.h"
#include "libmcount/code/cfi.h"
#include "libmcount/os/address_map.h"

/* Rules, by the address that the hook returns to. HOT_SLOT_* are the fields of a rule. */
extern struct address_map slots_known __attribute__((visibility("hidden")));

/* Makes the rule, and returns it. */
uint64_t slots_learn(uintptr_t pc);

ALWAYS_INLINE uint64_t slots_rule(uintptr_t pc)
{
	uint64_t rule = address_map_get(&slots_known, pc);

	return likely(rule) ? rule : slots_learn(pc);
}

ALWAYS_INLINE bool slots_have(uint64_t rule, unsigned bit)
{
	return rule >> bit & 1;
}

ALWAYS_INLINE uintptr_t slots_size(uint64_t rule, unsigned shift)
{
	return (rule >> shift) % (1u << HOT_SLOT_SIZE_BITS);
}

/* The next two need a rule without HOT_SLOT_UNKNOWN_BIT. This is the caller's stack pointer. */
ALWAYS_INLINE uintptr_t slots_top(uint64_t rule, struct cfi_frame frame)
{
	return (slots_have(rule, HOT_SLOT_FROM_FP_BIT) ? frame.fp : frame.sp) +
	       slots_size(rule, HOT_SLOT_OFFSET_SHIFT);
}

/* What the slot holds may be signed. */
ALWAYS_INLINE uintptr_t *slots_find(uint64_t rule, struct cfi_frame frame)
{
	return (uintptr_t *)(slots_top(rule, frame) - slots_size(rule, HOT_SLOT_DEPTH_SHIFT));
}

/*
 * As native_enter(), for the hook of -pg. `slot` is a spare word of the hook's, and the rest are
 * the function's registers.
 */
void slots_enter(uintptr_t *slot, uintptr_t pc, uintptr_t sp, uintptr_t fp);
