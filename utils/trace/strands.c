/* The life of a stitcher's strands, and of their calls. */
#include <search.h>

#include "utils/trace/stitcher.h"

void *strands_search(void *const *root, uint64_t key)
{
	void **found = tfind(&key, root, compare_numbers);

	return found ? *found : NULL;
}

struct strand *strands_find(const struct stitcher *stitcher, enum strand_kind kind, uint32_t number)
{
	return strands_search(&stitcher->by_key, strand_key(kind, number));
}

/* Slots may outlast their strand, so a strand is used again, and never freed. */
struct strand *strands_begin_given(struct stitcher *stitcher, enum strand_kind kind,
				   uint32_t number, uint32_t ticket)
{
	if (!stitcher->spare.count)
		*array_add(&stitcher->spare) = *array_add(&stitcher->strands) =
			memory_zeroed(1, sizeof(struct strand));

	struct strand *strand = stitcher->spare.items[--stitcher->spare.count];

	*strand = (struct strand){
		.key = strand_key(kind, number),
		.ticket = ticket,
		.is_open = true,
		.start = stitcher->now,
		.calls = { strand->calls.items, 0, strand->calls.capacity },
		.draft.words = { strand->draft.words.items, 0, strand->draft.words.capacity },
	};
	if (strand_is_async(strand))
		memory_check(tsearch(strand, &stitcher->by_key, compare_numbers));
	if (stitcher->follower.drafts)
		drafts_begin(stitcher->follower.drafts, strand);
	return strand;
}

void strands_go_on(struct stitcher *stitcher, struct strand_call *call, uint64_t ticks)
{
	if (call->is_paused && stitcher->follower.after_pause)
		stitcher->follower.after_pause(stitcher->follower.context, call, ticks);
	call->has_paused |= call->is_paused;
	call->is_parked = call->is_paused = false;
}

void strands_end_call(struct stitcher *stitcher, struct strand *strand, enum event_kind exit,
		      uint64_t ticks)
{
	const struct stitch_follower *follower = &stitcher->follower;
	struct strand_call *call = array_last(&strand->calls);

	/* A call that ends as suspended did so when it paused. */
	if (exit != EVENT_SUSPEND)
		strands_go_on(stitcher, call, ticks);
	if (call->has_paused && follower->ended)
		follower->ended(follower->context, strand,
				call->is_paused ? call->paused_at : ticks);
	if (follower->drafts)
		drafts_add_exit(follower->drafts, strand, exit, ticks);
	if (follower->finished)
		follower->finished(follower->context, strand, exit, ticks);
	strand->calls.count--;
}

void strands_begin_await(struct strand *strand, uint64_t since)
{
	if (!strand->is_awaiting)
		strand->since = since;
	strand->is_awaiting = strand->has_awaited = true;
}

void strands_end_await(struct stitcher *stitcher, struct strand *strand)
{
	if (strand->is_awaiting && strand->calls.count && stitcher->follower.drafts)
		drafts_add_await(stitcher->follower.drafts, strand, EVENT_RETURN, stitcher->now);
	strand->is_awaiting = false;
}

void strands_end(struct stitcher *stitcher, struct strand *strand, enum event_kind exit,
		 struct strand *outer)
{
	struct drafts *drafts = stitcher->follower.drafts;
	uint64_t end = exit == EVENT_SUSPEND && strand->is_awaiting ? strand->since : stitcher->now;

	if (!strand->is_open)
		return;
	if (drafts && strand->is_awaiting && strand->calls.count && exit != EVENT_SUSPEND)
		drafts_add_await(drafts, strand, exit, end);
	while (strand->calls.count)
		strands_end_call(stitcher, strand, exit, end);
	if (drafts)
		drafts_end(drafts, strand, outer, end);
	if (strand_is_async(strand))
		tdelete(strand, &stitcher->by_key, compare_numbers);
	strand->is_open = strand->is_awaiting = false;
	if (strand != stitcher->own)
		*array_add(&stitcher->spare) = strand;
}

/* A generator that is a task's outermost frame, as in wait_for(anext(...)), ends it by yielding. */
static bool has_only_yielded(const struct stitcher *stitcher, const struct strand *strand)
{
	if (!strand_is_async(strand) || !strand->is_awaiting || strand->calls.count != 1)
		return false;
	return stitcher->trace->functions.items[strand->calls.items[0].function].awaits ==
	       AWAITS_AND_YIELDS;
}

void strands_end_all(struct stitcher *stitcher, enum event_kind exit, bool is_last)
{
	const struct stitch_follower *follower = &stitcher->follower;

	array_for_each(item, &stitcher->strands) {
		struct strand *strand = *item;
		bool has_yielded = has_only_yielded(stitcher, strand);

		if (!strand->is_open || strand == stitcher->own)
			continue;
		if (is_last && strand->is_awaiting && strand->calls.count && !has_yielded &&
		    follower->left_waiting &&
		    !(stitcher->roles[strand->calls.items[0].function] & ROLE_HUB))
			follower->left_waiting(follower->context, strand, stitcher->now);
		strands_end(stitcher, strand, has_yielded ? EVENT_SUSPEND : exit, NULL);
	}
}

void strands_free(struct stitcher *stitcher)
{
	array_for_each(strand, &stitcher->strands) {
		free((*strand)->calls.items);
		free((*strand)->draft.words.items);
		free(*strand);
	}
	free(stitcher->strands.items);
	free(stitcher->spare.items);
}
