#include "utils/page/slices.h"

#define SHOWN_FLAGS (WALK_NOT_A_CALL | WALK_SUSPEND | WALK_RAISED | WALK_UNFINISHED | WALK_CUT_END)

_Static_assert(SLICE_IDLE == 1 && SLICE_FIRST_IDLE == 2 && WALK_INHERITED == 4 &&
		       WALK_RESUME == 8 && WALK_CUT_START == 16 && WALK_SUSPEND == 32 &&
		       WALK_RAISED == 64 && WALK_UNFINISHED == 128 && WALK_CUT_END == 256 &&
		       WALK_TRACER == 2048,
	       "web/tracks.js has these numbers too");

bool slices_add(struct slices *slices, const struct walk_event *event, unsigned flags)
{
	number_array *open = &slices->open;

	if (!(event->flags & WALK_EXIT)) {
		if (open->count == slices->most_levels) {
			slices->too_deep++;
			return false;
		}
		*array_add(open) = (uint32_t)slices->list.count;
		*array_add(&slices->list) = (struct slice){
			.start = event->time,
			.function = event->function,
			.level = (uint16_t)(open->count - 1),
		};
		return true;
	}
	if (slices->too_deep) {
		slices->too_deep--;
	} else if (open->count) {
		struct slice *slice = &slices->list.items[open->items[--open->count]];

		slice->end = event->time;
		slice->busy = slice->longest = event->duration;
		slice->frames = 1;
		slice->resumes = (event->flags & WALK_RESUME) != 0;
		slice->flags = (uint16_t)((event->flags & SHOWN_FLAGS) | flags);
	}
	return false;
}

bool slices_add_stretch(struct slices *slices, const struct walk_event *event)
{
	if (!slices->open.count || slices->open.count == slices->most_levels)
		return false;
	*array_add(&slices->list) = (struct slice){
		.start = event->time,
		.end = event->time + event->duration,
		.busy = event->duration,
		.longest = event->duration,
		.frames = 1,
		.level = (uint16_t)slices->open.count,
		.flags = WALK_TRACER,
	};
	return true;
}

static bool is_tiny(const struct slice *slice, unsigned shift)
{
	return slice->frames && !(slice->longest >> shift);
}

static void absorb(struct slice *into, const struct slice *slice)
{
	if (slice->longest > into->longest) {
		into->longest = slice->longest;
		into->function = slice->function;
	}
	into->end = slice->end;
	into->busy += slice->busy;
	into->frames += slice->frames;
	into->resumes += slice->resumes;
	into->flags &= slice->flags & (SLICE_IDLE | SLICE_FIRST_IDLE);
}

void slices_merge(struct slices *slices, unsigned shift)
{
	/*
	 * By level: the latest slice that is kept, if it is inside the latest of the level above.
	 */
	struct slice *latest[SLICES_MAX_LEVELS + 1];
	size_t kept = 0;

	latest[0] = NULL;
	array_for_each(slice, &slices->list) {
		if ((slice->flags & WALK_TRACER) && is_tiny(slice, shift))
			continue;

		struct slice *before = latest[slice->level];

		/* NOLINTNEXTLINE(clang-analyzer-core.*): a level is set by the slice above it. */
		if (before && is_tiny(before, shift) && is_tiny(slice, shift) &&
		    before->start >> shift == slice->start >> shift) {
			absorb(before, slice);
			continue;
		}
		if (!slice->frames)
			slices->open.items[slice->level] = (uint32_t)kept;
		latest[slice->level] = &slices->list.items[kept];
		latest[slice->level + 1] = NULL;
		slices->list.items[kept++] = *slice;
	}
	slices->list.count = kept;

	/* If the track has ended, its spare room would stay unused, and so would a gap in its
	 * place. */
	if (!slices->open.count && 2 * kept < slices->list.capacity) {
		AUTO_FREE struct slice *old = slices->list.items;

		slices->list.items = NULL;
		slices->list.count = slices->list.capacity = 0;
		array_append(&slices->list, old, kept);
	}
}

void slices_free(struct slices *slices)
{
	free(slices->list.items);
	free(slices->open.items);
}
