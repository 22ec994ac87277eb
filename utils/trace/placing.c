#include "utils/trace/placing.h"

#include <sys/param.h>

static bool cut_to_range(struct placing *placing)
{
	struct walk_wait *wait = &placing->wait;
	uint64_t start = MAX(wait->start, placing->from), end = MIN(wait->end, placing->to);

	if (start >= end)
		return false;
	placing->flags =
		(start > wait->start ? WALK_CUT_START : 0) | (end < wait->end ? WALK_CUT_END : 0);
	wait->off = (uint64_t)((unsigned __int128)wait->off * (end - start) /
			       (wait->end - wait->start));
	wait->start = start;
	wait->end = end;
	return wait->off > 0;
}

void placing_advance(struct placing *placing)
{
	struct walk_wait *wait = &placing->wait;

	while (placing->next < UINT32_MAX &&
	       placing->source(placing->context, placing->thread, placing->next++, wait))
		if (wait->off >= placing->threshold && cut_to_range(placing))
			return;
	wait->start = UINT64_MAX;
}

bool placing_take(struct placing *placing, uint64_t since, uint64_t until, uint64_t opened,
		  struct walk_event *event)
{
	const struct walk_wait *wait = &placing->wait;

	if (wait->start >= until)
		return false;

	uint64_t start = MAX(MAX(since, placing->taken_until), wait->start);
	uint64_t end = MAX(MIN(until, wait->end), start);

	/* An estimate includes interrupts elsewhere, and the kernel's clock is not quite ours. */
	uint64_t needed = wait->off - wait->off / 8;

	if (end - start < needed && until < wait->end &&
	    (wait->end - until >= needed || until - opened < wait->off))
		return false;
	*event = (struct walk_event){
		.time = start,
		.duration = wait->is_spread ? MIN(end - start, wait->off) : end - start,
		.off = wait->off,
		.wait = placing->next - 1,
		.flags = WALK_MARK | WALK_WAIT | placing->flags,
	};
	placing->taken_until = start + event->duration;
	placing_advance(placing);
	return true;
}
