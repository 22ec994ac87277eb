#include "utils/trace/heap_frames.h"

#include "utils/format/heap.h"
#include "utils/trace/frames.h"
#include "utils/trace/heap.h"
#include "utils/trace/intervals.h"

static struct heap_counts *innermost_counts(struct cursor *cursor)
{
	struct cursor_frame *frame = array_last(&cursor->wanted);

	if (!frame->values)
		frame->values = memory_zeroed(1, sizeof(*frame->values));
	return &frame->values->heap;
}

static void charge(struct cursor *cursor, uint64_t time, struct heap_change change)
{
	const struct process *process = cursor->stream.thread->process;
	struct heap_sums sums = { change.bytes, .sampled = change.is_sampled ? change.bytes : 0 };

	if (!cursor->wanted.count)
		return;
	if (process) {
		const struct process_heap *heap = heap_of(cursor->rules->trace, process);

		sums.retained = MIN(heap_blocks_bytes(&heap->retained, change.block), change.bytes);
		sums.at_peak = MIN(heap_blocks_bytes(&heap->at_peak, change.block), change.bytes);
	}

	struct heap_counts *counts = innermost_counts(cursor);

	heap_sums_add(&counts->self, &sums);
	heap_sums_add(&counts->total, &sums);

	heap_kept_array *kept = cursor->rules->kept;

	if (kept && sums.retained) {
		*array_add(kept) = (struct heap_kept){ time, sums.retained, counts->last_kept };
		counts->last_kept = kept->count;
	}
}

/* An inherited frame is no call, and an unfinished one is shown however short it is. */
static void open_outside(struct cursor *cursor)
{
	frames_make_room(cursor, EVENTS_PER_STEP + 2);
	frames_open(cursor, EVENT_INHERIT, cursor->rules->trace->heap->outside, 0);
}

void heap_frames_allocate(struct cursor *cursor, uint64_t sync, const uint64_t values[2])
{
	const struct walk_rules *rules = cursor->rules;
	uint64_t time = recording_time(cursor->stream.recording, cursor->last_sync);

	if (time < rules->from || time > rules->to)
		return;
	if (cursor->levels.count) {
		charge(cursor, time, heap_change_of(sync, values));
		return;
	}

	intervals_advance(cursor, cursor->last_sync);
	open_outside(cursor);
	charge(cursor, time, heap_change_of(sync, values));
	frames_close(cursor, WALK_UNFINISHED);
}

void heap_frames_keep_outside(struct cursor *cursor, const struct cursor_frame *frame)
{
	struct heap_sums sums = frame->values->heap.total;

	if (!sums.allocated || frame->function == cursor->rules->trace->heap->outside)
		return;
	open_outside(cursor);
	if (cursor->wanted.count)
		*innermost_counts(cursor) = (struct heap_counts){ .self = sums, .total = sums };
	frames_close(cursor, WALK_UNFINISHED);
}

void heap_frames_pass_on(struct cursor *cursor, const struct cursor_frame *frame, bool is_shown)
{
	const struct heap_counts *own = &frame->values->heap;

	if (!own->total.allocated || !cursor->wanted.count)
		return;

	struct heap_counts *caller = innermost_counts(cursor);

	heap_sums_add(&caller->total, &own->total);
	if (!is_shown)
		heap_sums_add(&caller->self, &own->total);
}
