#include "utils/gate/bill.h"

#define MIN_COMPACTED 8

static void vote_for(struct vote *vote, struct vote other)
{
	if (other.leader == vote->leader)
		vote->lead += other.lead;
	else if (other.lead > vote->lead)
		*vote = (struct vote){ other.leader, other.lead - vote->lead };
	else
		vote->lead -= other.lead;
}

static void join(struct charge *into, const struct charge *from)
{
	into->calls += from->calls;
	vote_for(&into->node, from->node);
	vote_for(&into->site, from->site);
}

void bill_compact(struct bill *bill, uint32_t *scratch)
{
	struct charge *charges = bill->charges.items;
	uint32_t kept = 0;

	array_for_each(charge, &bill->charges) {
		if (scratch[charge->pattern]) {
			join(&charges[scratch[charge->pattern] - 1], charge);
		} else {
			charges[kept++] = *charge;
			scratch[charge->pattern] = kept;
		}
	}
	bill->compacted = bill->charges.count = kept;
	array_for_each(charge, &bill->charges)
		scratch[charge->pattern] = 0;
}

/* Compacting only when the array has doubled keeps the cost of a charge constant. */
void bill_add(struct bill *bill, const struct charge *charge, uint32_t *scratch)
{
	if (bill->charges.count && array_last(&bill->charges)->pattern == charge->pattern) {
		join(array_last(&bill->charges), charge);
		return;
	}
	*array_add(&bill->charges) = *charge;
	if (bill->charges.count >= 2 * bill->compacted + MIN_COMPACTED)
		bill_compact(bill, scratch);
}

void bill_merge(struct bill *into, const struct bill *from, uint32_t *scratch)
{
	array_for_each(charge, &from->charges)
		bill_add(into, charge, scratch);
}
