#include "utils/whatif/awaits.h"

#include "utils/format/search.h"
#include "utils/trace/logical.h"
#include "utils/trace/walk.h"

struct frame {
	uint64_t mask;
	uint64_t given;	    /* the part of that from outside its strand */
	uint64_t since;	    /* in a strand's outermost frame: when the strand last went on */
	uint32_t outermost; /* that frame's depth */
	uint32_t strand;
	bool is_await;
};

static void add_run(struct thread_awaits *thread, const struct frame *outermost, uint64_t end)
{
	if (outermost->given)
		*array_add(&thread->runs) =
			(struct masked_span){ outermost->since, end, outermost->given };
}

static void take_entry(struct frame *frame, const struct walk_batch *batch,
		       const struct walk_event *event)
{
	const struct frame *caller = frame - 1;
	uint64_t given = caller->is_await ? caller->mask : 0;

	if (event->depth && caller->strand == batch->strand)
		*frame = *caller;
	else
		*frame = (struct frame){ given,	       given,	      event->time,
					 event->depth, batch->strand, false };
}

static void take_batch(struct thread_awaits *thread, const struct walk_batch *batch,
		       const uint64_t *bits, uint32_t await)
{
	walk_for_each(event, batch) {
		struct frame *frame = walk_frame(struct frame, batch, event);

		if (!(event->flags & WALK_EXIT)) {
			take_entry(frame, batch, event);
			frame->mask |= bits[event->function];
			frame->is_await = event->function == await;
		}

		struct frame *outermost = frame - (event->depth - frame->outermost);

		if (event->flags & WALK_EXIT ? frame == outermost : frame->is_await)
			add_run(thread, outermost, event->time);
		if (frame->is_await && (event->flags & WALK_EXIT)) {
			outermost->since = event->time;
			*array_add(&thread->awaits) =
				(struct masked_span){ event->time, event->time, frame->mask };
		}
	}
}

struct thread_awaits *awaits_find(struct trace *trace, const uint64_t *bits)
{
	struct thread_awaits *threads = memory_zeroed(trace->threads.count, sizeof(*threads));
	struct filter filter = { .all_frames = true, .awaits = true };
	struct error error;

	if (!logical_has_suspensions(trace) || !logical_is_of_use(trace))
		return threads;
	if (!filter_prepare(&filter, trace, &error)) {
		gaps_add(&trace->gaps, NULL, "awaits keep their length: %s", error.text);
		return threads;
	}

	struct walk *walk = walk_new(trace, &filter, WALK_BY_THREAD);

	walk_keep_frames(walk, sizeof(struct frame));
	walk_keep_strands(walk);
	for (struct walk_batch batch; walk_next(walk, &batch);)
		take_batch(&threads[batch.runner - trace->threads.items], &batch, bits,
			   trace->await_function);
	walk_end(walk, &trace->gaps);
	for (size_t i = 0; i < trace->threads.count; i++) {
		array_sort_by(&threads[i].awaits, time);
		array_sort_by(&threads[i].runs, time);
	}
	return threads;
}

void awaits_free(struct thread_awaits *awaits, const struct trace *trace)
{
	for (size_t i = 0; i < trace->threads.count; i++) {
		free(awaits[i].awaits.items);
		free(awaits[i].runs.items);
	}
	free(awaits);
}

const struct masked_span *awaits_ending(const struct thread_awaits *thread, uint64_t from,
					uint64_t to)
{
	const struct masked_span *awaits = thread->awaits.items;
	size_t first = search_first(i, 0, thread->awaits.count, awaits[i].time >= from);

	return first < thread->awaits.count && awaits[first].time <= to ? &awaits[first] : NULL;
}

uint64_t awaits_running(const struct thread_awaits *thread, uint64_t time)
{
	const struct masked_span *runs = thread->runs.items;
	size_t later = search_first(i, 0, thread->runs.count, runs[i].time > time);

	return later && runs[later - 1].end > time ? runs[later - 1].mask : 0;
}
