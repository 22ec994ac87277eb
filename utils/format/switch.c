#include "utils/format/switch.h"

#include <stddef.h>

#include "utils/format/varint.h"

#define KIND_BITS 2

uint8_t *switch_entry_encode(uint8_t *at, struct switch_entry *last, struct switch_entry entry)
{
	at = varint_put(at, varint_zigzag(entry.ticks - last->ticks));
	at = varint_put(at,
			varint_zigzag((uint64_t)entry.tid - last->tid) << KIND_BITS | entry.kind);
	*last = entry;
	return at;
}

const uint8_t *switch_entry_decode(const uint8_t *at, const uint8_t *end, struct switch_entry *last)
{
	uint64_t ticks, tid_and_kind;

	if (!varint_take(&at, end, &ticks) || !varint_take(&at, end, &tid_and_kind))
		return NULL;
	last->ticks += varint_unzigzag(ticks);
	last->tid += (uint32_t)varint_unzigzag(tid_and_kind >> KIND_BITS);
	last->kind = (enum switch_entry_kind)(tid_and_kind % (1u << KIND_BITS));
	return at;
}
