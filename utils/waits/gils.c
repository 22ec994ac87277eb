/* Who held each GIL, and from whom each waiter got it. */
#include "utils/waits/syncs.h"

struct gil {
	uint32_t resource;
	const struct sync *taken; /* by its present holder, or NULL */
	const struct sync *dropped;
};

static void end_hold(struct waits *waits, struct gil *gil, uint64_t time)
{
	if (gil->taken)
		*array_add(&waits->resources.items[gil->resource - 1].holds) =
			(struct hold){ gil->taken->time, time, gil->taken->thread };
	gil->taken = NULL;
}

void gils_link(struct syncs *syncs, struct waits *waits)
{
	AUTO_FREE_MAP MAP(struct gil) gils = { 0 };

	syncs_for_each(sync, syncs) {
		if (!sync_is_of_gil(sync))
			continue;

		struct gil *gil = syncs_slot(syncs, &gils, sync, sync->detail);

		if (!gil->resource) {
			*array_add(&waits->resources) =
				(struct resource){ .is_gil = true, .capacity = 1 };
			gil->resource = (uint32_t)waits->resources.count;

			/* A forked child has it from the start. */
			if (sync->type == SYNC_GIL_DROP)
				gil->taken = syncs->threads[sync->thread].first;
		}
		sync->resource = gil->resource;
		if (sync->flags & SYNC_IS_UNFINISHED)
			continue;
		end_hold(waits, gil, sync->time);
		if (sync->type == SYNC_GIL_DROP) {
			gil->dropped = sync;
			continue;
		}
		if (gil->dropped && gil->dropped->thread != sync->thread)
			syncs_explain(syncs, sync, gil->dropped);
		gil->taken = sync;
	}
	array_for_each(gil, &gils)
		if (gil->taken)
			end_hold(waits, gil, waits->threads[gil->taken->thread].end);
}
