#include "utils/page/tracks.h"

#include <sys/param.h>

uint32_t tracks_find(struct tracks *tracks, const struct trace *trace, const struct thread *thread,
		     uint32_t lane)
{
	__typeof__(tracks->recent[0]) *recent = &tracks->recent[lane != 0];

	if (recent->thread == thread && recent->lane == lane)
		return recent->track;

	const uint64_t key[] = { (uintptr_t)thread, lane };

	recent->thread = thread;
	recent->lane = lane;
	recent->track = intern_add(&tracks->keys, key, sizeof(key));
	if (recent->track == tracks->list.count)
		*array_add(&tracks->list) = (struct track){
			.thread = thread,
			.lane = lane && lane < TRACKS_SPARE ? &trace->lanes.items[lane - 1] : NULL,
			.spare = lane < TRACKS_SPARE ? 0 : lane - TRACKS_SPARE,
			.first = UINT64_MAX,
		};
	return recent->track;
}

static inline void count(struct track *track, const struct walk_event *event)
{
	if (event->time < track->first)
		track->first = event->time;
	track->last =
		MAX(track->last, event->time + (event->flags & WALK_MARK ? event->duration : 0));
	if (event->flags & WALK_MARK)
		return;
	if (!(event->flags & WALK_EXIT)) {
		track->frames++;
		track->entered = track->open ? track->entered : event->time;
		if (++track->open > track->levels)
			track->levels = track->open;
	} else if (track->open && !--track->open) {
		track->running += event->time - track->entered;
	}
}

void tracks_add(struct tracks *tracks, const struct trace *trace, const struct walk_batch *batch)
{
	uint32_t own = tracks_find(tracks, trace, batch->thread, 0);

	walk_for_each(event, batch) {
		uint32_t lane = tracks_lane_of(tracks, batch, event);

		if (tracks_repeat(tracks, lane))
			count(&tracks->list.items[own], event);
		if (lane) {
			uint32_t other = tracks_find(tracks, trace, batch->thread, lane);

			count(&tracks->list.items[other], event);
		}
	}
}

void tracks_free(struct tracks *tracks)
{
	free(tracks->list.items);
	packing_free(&tracks->packing);
	intern_free(&tracks->keys);
}
