#include "libmcount/code/cfi.h"

#include <dwarf.h>
#include <string.h>

#include "arch/unwind.h"
#include "libmcount/os/lookup.h"

/* A larger frame would mean that the tables are wrong. */
#define MAX_FRAME_SIZE (1u << 16)

/* .eh_frame_hdr, with the encodings that linkers use for all but huge binaries. */
struct index {
	uint8_t version, table_encoding, count_encoding, entry_encoding;
	int32_t table;
	uint32_t count;
	struct index_entry {
		int32_t function, description;
	} entries[];
};

static const struct index *find_index(uintptr_t address)
{
	struct dl_phdr_info object;

	if (!lookup_holder(address, &object))
		return NULL;
	for (size_t i = 0; i < object.dlpi_phnum; i++) {
		const struct index *index =
			(const void *)(object.dlpi_addr + object.dlpi_phdr[i].p_vaddr);

		if (object.dlpi_phdr[i].p_type == PT_GNU_EH_FRAME && index->version == 1 &&
		    index->table_encoding == (DW_EH_PE_pcrel | DW_EH_PE_sdata4) &&
		    index->count_encoding == DW_EH_PE_udata4 &&
		    index->entry_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4))
			return index;
	}
	return NULL;
}

/* The last function that starts before `ip`, or NULL. */
static const struct index_entry *find_entry(const struct index *index, uintptr_t ip)
{
	size_t low = 0, high = index->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (index->entries[middle].function < (intptr_t)(ip - (uintptr_t)index))
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &index->entries[low - 1] : NULL;
}

/* Finds the rules at a return address, from the FDE of the function that starts at `function`. */
static bool find_rules(struct eh_rules *rules, const uint8_t *record, uintptr_t function,
		       uintptr_t ip)
{
	const uint8_t *link = record + offsetof(struct eh_description, link);
	const uint8_t *start = record + offsetof(struct eh_description, start);
	struct eh_description description;

	memcpy(&description, record, sizeof(description));
	return (uintptr_t)(start + description.start) == function &&
	       eh_find_rules(rules, (struct eh_record){ link - description.link, SIZE_MAX },
			     (struct eh_record){ record, SIZE_MAX }, ip - 1 - function);
}

uintptr_t cfi_find_rules(uintptr_t ip, struct eh_rules *rules)
{
	const struct index *index = find_index(ip - 1);
	const struct index_entry *entry = index ? find_entry(index, ip) : NULL;
	const uint8_t *origin = (const uint8_t *)index;
	uintptr_t function = entry ? (uintptr_t)(origin + entry->function) : 0;

	return entry && find_rules(rules, origin + entry->description, function, ip) &&
			       !rules->is_signal && rules->has_plain_cfa &&
			       (rules->cfa_register == ARCH_UNWIND_SP ||
				rules->cfa_register == ARCH_UNWIND_FP) &&
			       rules->return_register == ARCH_UNWIND_LINK
		       ? function
		       : 0;
}

/* Whether the register is where it was, or on the stack within a rule's reach. */
static bool can_follow(const struct eh_rules *rules, unsigned number)
{
	int32_t distance = rules->distances[number];

	return distance ? distance == (int16_t)distance : !eh_is_saved(rules, number);
}

static uintptr_t find_rule(uintptr_t ip, union cfi_rule *rule, bool may_be_in_link)
{
	struct eh_rules rules;
	uintptr_t function = cfi_find_rules(ip, &rules);

	if (!function || rules.cfa_offset >= MAX_FRAME_SIZE ||
	    !can_follow(&rules, ARCH_UNWIND_FP) || !can_follow(&rules, ARCH_UNWIND_LINK) ||
	    (!rules.distances[ARCH_UNWIND_LINK] && !may_be_in_link))
		return 0;
	*rule = (union cfi_rule){
		.offset = (int32_t)rules.cfa_offset,
		.is_from_fp = rules.cfa_register == ARCH_UNWIND_FP,
		.fp = (int16_t)rules.distances[ARCH_UNWIND_FP],
		.ip = (int16_t)rules.distances[ARCH_UNWIND_LINK],
	};
	return function;
}

uintptr_t cfi_find_rule(uintptr_t ip, union cfi_rule *rule)
{
	return find_rule(ip, rule, false);
}

bool cfi_follow(union cfi_rule rule, const struct cfi_frame *frame, struct cfi_frame *caller)
{
	uintptr_t sp = cfi_top(rule, frame);

	if (sp - frame->sp - 1 >= MAX_FRAME_SIZE)
		return false;
	*caller = (struct cfi_frame){
		.ip = arch_strip(*(const uintptr_t *)(sp + (uintptr_t)rule.ip)),
		.sp = sp,
		.fp = rule.fp ? *(const uintptr_t *)(sp + (uintptr_t)rule.fp) : frame->fp,
	};
	return true;
}

uintptr_t cfi_step_by_link(struct cfi_frame *frame, uintptr_t link)
{
	union cfi_rule rule;
	uintptr_t function = ARCH_HAS_LINK_REGISTER && link ? find_rule(frame->ip, &rule, true) : 0;

	if (!function || rule.ip || rule.fp)
		return 0;
	frame->sp = cfi_top(rule, frame);
	frame->ip = arch_strip(link);
	return function;
}

uintptr_t cfi_step(const struct cfi_frame *frame, struct cfi_frame *caller)
{
	union cfi_rule rule;
	uintptr_t function = cfi_find_rule(frame->ip, &rule);

	return function && cfi_follow(rule, frame, caller) ? function : 0;
}
