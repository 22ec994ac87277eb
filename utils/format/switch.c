#include "utils/format/switch.h"

#include <stddef.h>

#define KIND_BITS 2

static uint64_t fold(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static uint64_t unfold(uint64_t folded)
{
	return folded >> 1 ^ -(folded & 1);
}

uint8_t *switch_entry_encode(uint8_t *at, struct switch_entry *last, struct switch_entry entry)
{
	uint64_t fields[] = { fold(entry.ticks - last->ticks),
			      fold((uint64_t)entry.tid - last->tid) << KIND_BITS | entry.kind };

	for (int i = 0; i < 2; i++) {
		for (; fields[i] >> 7; fields[i] >>= 7)
			*at++ = (uint8_t)(fields[i] | 0x80);
		*at++ = (uint8_t)fields[i];
	}
	*last = entry;
	return at;
}

const uint8_t *switch_entry_decode(const uint8_t *at, const uint8_t *end, struct switch_entry *last)
{
	uint64_t fields[2] = { 0 };

	for (unsigned i = 0, shift = 0; i < 2; at++) {
		if (at == end || shift >= 64)
			return NULL;
		fields[i] |= (uint64_t)(*at & 0x7f) << shift;
		shift = *at & 0x80 ? shift + 7 : 0;
		i += !shift;
	}
	last->ticks += unfold(fields[0]);
	last->tid += (uint32_t)unfold(fields[1] >> KIND_BITS);
	last->kind = (enum switch_entry_kind)(fields[1] % (1u << KIND_BITS));
	return at;
}
