#include "libmcount/native/slots.h"

#include "arch/unwind.h"
#include "libmcount/core/pause.h"
#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/native/functions.h"
#include "libmcount/native/native.h"

#if ARCH_HAS_LINK_REGISTER

#define UNKNOWN ((uint64_t)1 << HOT_SLOT_UNKNOWN_BIT)

struct address_map slots_known = ADDRESS_MAP_EMPTY;

static uint64_t read_rule(uintptr_t pc)
{
	struct eh_rules rules;
	uintptr_t function = cfi_find_rules(pc, &rules);
	uint64_t depth = function ? (uint64_t) - (int64_t)rules.distances[ARCH_UNWIND_LINK] : 0;

	if (!depth || (depth | rules.cfa_offset) >> HOT_SLOT_SIZE_BITS)
		return UNKNOWN;

	uint64_t prologue = (pc - function) / ARCH_INSTRUCTION_ALIGNMENT;

	return rules.cfa_offset << HOT_SLOT_OFFSET_SHIFT | depth << HOT_SLOT_DEPTH_SHIFT |
	       (prologue <= UINT8_MAX ? prologue : 0) << HOT_SLOT_PROLOGUE_SHIFT |
	       (uint64_t)(rules.cfa_register == ARCH_UNWIND_FP) << HOT_SLOT_FROM_FP_BIT |
	       (uint64_t)rules.is_signed << HOT_SLOT_SIGNED_BIT |
	       (uint64_t)rules.has_b_key << HOT_SLOT_B_KEY_BIT;
}

/* A rule is forgotten when its module is unloaded, so that module must be known. */
static void learn(void *pc)
{
	modules_find((uintptr_t)pc);
	process_store(&slots_known, (uintptr_t)pc, read_rule((uintptr_t)pc));
}

uint64_t slots_learn(uintptr_t pc)
{
	runtime_call(learn, (void *)pc);
	return address_map_get(&slots_known, pc) ?: UNKNOWN;
}

void slots_enter(uintptr_t *slot, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
	if ((!recording_has_begun() && !runtime_start_for_call()) || thread_is_muted() ||
	    (pause_is_settled() && !recording.has_start))
		return;

	uint64_t rule = slots_rule(pc);

	if (slots_have(rule, HOT_SLOT_UNKNOWN_BIT)) {
		if (!pause_is_on())
			process_gap("a function that was built with -pg has no unwind table, or a "
				    "frame that holds SVE vectors or is over 16 MiB; its calls are "
				    "left out",
				    0);
		return;
	}

	struct cfi_frame frame = { pc, sp, fp };
	uintptr_t top = slots_top(rule, frame), *saved = slots_find(rule, frame);
	handle_t handle = address_map_get(&functions_known, pc);
	struct arch_site_registers registers = arch_site_begin(slot, top, arch_strip(*saved));

	if (!handle || (handle & HANDLE_ACTS))
		arch_site_recover_arguments(slot, pc, (uint8_t)(rule >> HOT_SLOT_PROLOGUE_SHIFT),
					    sp);
	if (native_enter(slot, pc, registers, false))
		*saved = slots_have(rule, HOT_SLOT_SIGNED_BIT)
				 ? arch_sign(*slot, top, slots_have(rule, HOT_SLOT_B_KEY_BIT))
				 : *slot;
}

#endif
