#include "libmcount/code/cfi.h"

#include <string.h>

#include "arch/unwind.h"
#include "libmcount/os/lookup.h"
#include "utils/macros.h"

/* A larger frame would mean that the tables are wrong. */
#define MAX_FRAME_SIZE (1u << 16)

/* DWARF's encodings of pointers. Linkers use these for all but huge binaries. */
#define ENCODED_COUNT 0x03
#define ENCODED_FROM_ITSELF 0x1b
#define ENCODED_FROM_INDEX 0x3b

/* DWARF's call frame instructions. The last three have an operand in their low bits. */
enum {
	CFA_NOP = 0x00,
	CFA_ADVANCE_LOC1 = 0x02,
	CFA_ADVANCE_LOC2 = 0x03,
	CFA_ADVANCE_LOC4 = 0x04,
	CFA_REMEMBER_STATE = 0x0a,
	CFA_RESTORE_STATE = 0x0b,
	CFA_DEF_CFA = 0x0c,
	CFA_DEF_CFA_REGISTER = 0x0d,
	CFA_DEF_CFA_OFFSET = 0x0e,
	CFA_GNU_ARGS_SIZE = 0x2e,
	CFA_ADVANCE_LOC = 0x40,
	CFA_OFFSET = 0x80,
	CFA_RESTORE = 0xc0,
};

/* .eh_frame_hdr */
struct index {
	uint8_t version, table_encoding, count_encoding, entry_encoding;
	int32_t table;
	uint32_t count;
	struct index_entry {
		int32_t function, description;
	} entries[];
};

/* The caller's stack pointer is `base` plus `offset`. The saved words lie at distances from it. */
struct rules {
	uintptr_t base;
	uintptr_t offset;
	intptr_t saved_ip;
	intptr_t saved_fp; /* 0 if the function has left that register alone */
};

struct machine {
	const uint8_t *at;
	uintptr_t location; /* from which `rules` hold */
	uintptr_t code_unit;
	intptr_t data_unit;
	struct rules rules, initial, remembered[4];
	size_t depth;
};

static uint32_t take_fixed(struct machine *machine, size_t size)
{
	uint32_t value = 0;

	memcpy(&value, machine->at, size);
	machine->at += size;
	return value;
}

static uintptr_t take_number(struct machine *machine)
{
	uintptr_t value = 0;

	for (unsigned shift = 0;; shift = (shift + 7) % 64) {
		value |= (uintptr_t)(*machine->at & 0x7f) << shift;
		if (!(*machine->at++ & 0x80))
			return value;
	}
}

static void set_saved(struct rules *rules, unsigned reg, intptr_t ip, intptr_t fp)
{
	if (reg == ARCH_UNWIND_IP)
		rules->saved_ip = ip;
	else if (reg == ARCH_UNWIND_FP)
		rules->saved_fp = fp;
}

static bool run_one(struct machine *machine)
{
	struct rules *rules = &machine->rules;
	unsigned code = *machine->at++, operand = code % CFA_ADVANCE_LOC;

	switch (code < CFA_ADVANCE_LOC ? code : code - operand) {
	case CFA_NOP:
		return true;
	case CFA_ADVANCE_LOC:
		machine->location += operand * machine->code_unit;
		return true;
	case CFA_ADVANCE_LOC1:
	case CFA_ADVANCE_LOC2:
	case CFA_ADVANCE_LOC4:
		machine->location +=
			take_fixed(machine, 1u << (code - CFA_ADVANCE_LOC1)) * machine->code_unit;
		return true;
	case CFA_OFFSET: {
		intptr_t distance = (intptr_t)take_number(machine) * machine->data_unit;

		set_saved(rules, operand, distance, distance);
		return true;
	}
	case CFA_RESTORE:
		set_saved(rules, operand, machine->initial.saved_ip, machine->initial.saved_fp);
		return true;
	case CFA_REMEMBER_STATE:
		if (machine->depth == COUNT_OF(machine->remembered))
			return false;
		machine->remembered[machine->depth++] = *rules;
		return true;
	case CFA_RESTORE_STATE:
		if (!machine->depth)
			return false;
		*rules = machine->remembered[--machine->depth];
		return true;
	case CFA_DEF_CFA:
		rules->base = take_number(machine);
		rules->offset = take_number(machine);
		return true;
	case CFA_DEF_CFA_REGISTER:
		rules->base = take_number(machine);
		return true;
	case CFA_DEF_CFA_OFFSET:
		rules->offset = take_number(machine);
		return true;
	case CFA_GNU_ARGS_SIZE:
		take_number(machine);
		return true;
	default:
		return false;
	}
}

/* Runs the instructions up to `end`, as far as they concern the code before `ip`. */
static bool run(struct machine *machine, const uint8_t *end, uintptr_t ip)
{
	while (machine->at < end && machine->location < ip)
		if (!run_one(machine))
			return false;
	return true;
}

/* Reads a record's length, and returns its end. */
static const uint8_t *open_record(struct machine *machine, const uint8_t *record)
{
	machine->at = record;

	uint32_t length = take_fixed(machine, 4);

	return machine->at + length;
}

/* Runs a CIE: the record that holds what many functions' descriptions have in common. */
static bool run_common(struct machine *machine, const uint8_t *record)
{
	const uint8_t *end = open_record(machine, record);
	const char *extras = (const char *)machine->at + 5;
	size_t count = strlen(extras);

	/* R stands for the encoding of addresses, which is then the last byte of the extras. */
	if (extras[0] != 'z' || extras[count - 1] != 'R')
		return false;
	machine->at = (const uint8_t *)extras + count + 1;
	machine->code_unit = take_number(machine);

	/* This is signed, and fits one byte. */
	uintptr_t unit = take_number(machine);

	machine->data_unit = (intptr_t)(unit ^ 0x40) - 0x40;
	if (unit > 0x7f || take_number(machine) != ARCH_UNWIND_IP)
		return false;

	size_t size = take_number(machine);

	machine->at += size;
	if (machine->at[-1] != ENCODED_FROM_ITSELF || !run(machine, end, UINTPTR_MAX))
		return false;
	machine->initial = machine->rules;
	return true;
}

/* Finds the rules at a return address, from the FDE of the function that starts at `function`. */
static bool find_rules(const uint8_t *record, uintptr_t function, uintptr_t ip, struct rules *rules)
{
	struct machine machine = { .location = function };
	const uint8_t *end = open_record(&machine, record), *link = machine.at;

	if (!run_common(&machine, link - take_fixed(&machine, 4)))
		return false;

	/* After the link come the function's start, its size, and extras. */
	machine.at = link + 8;
	if (ip - function > take_fixed(&machine, 4))
		return false;

	size_t size = take_number(&machine);

	machine.at += size;
	if (!run(&machine, end, ip))
		return false;
	*rules = machine.rules;
	return rules->saved_ip && (rules->base == ARCH_UNWIND_SP || rules->base == ARCH_UNWIND_FP);
}

static const struct index *find_index(uintptr_t address)
{
	struct dl_phdr_info object;

	if (!lookup_holder(address, &object))
		return NULL;
	for (size_t i = 0; i < object.dlpi_phnum; i++) {
		const struct index *index =
			(const void *)(object.dlpi_addr + object.dlpi_phdr[i].p_vaddr);

		if (object.dlpi_phdr[i].p_type == PT_GNU_EH_FRAME && index->version == 1 &&
		    index->table_encoding == ENCODED_FROM_ITSELF &&
		    index->count_encoding == ENCODED_COUNT &&
		    index->entry_encoding == ENCODED_FROM_INDEX)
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

uintptr_t cfi_step(const struct cfi_frame *frame, struct cfi_frame *caller)
{
	const struct index *index = find_index(frame->ip - 1);
	const struct index_entry *entry = index ? find_entry(index, frame->ip) : NULL;
	const uint8_t *origin = (const uint8_t *)index;
	struct rules rules;

	if (!entry || !find_rules(origin + entry->description,
				  (uintptr_t)(origin + entry->function), frame->ip, &rules))
		return 0;

	uintptr_t sp = (rules.base == ARCH_UNWIND_SP ? frame->sp : frame->fp) + rules.offset;

	if (sp - frame->sp - 1 >= MAX_FRAME_SIZE)
		return 0;
	*caller = (struct cfi_frame){
		.ip = *(const uintptr_t *)(sp + (uintptr_t)rules.saved_ip),
		.sp = sp,
		.fp = rules.saved_fp ? *(const uintptr_t *)(sp + (uintptr_t)rules.saved_fp)
				     : frame->fp,
	};
	return (uintptr_t)(origin + entry->function);
}
