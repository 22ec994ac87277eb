#include "utils/trace/walk.h"

#include <sys/param.h>

#include "utils/trace/cursor.h"
#include "utils/trace/limits.h"

/* A thread that the walk has reached. */
struct strand {
	struct cursor cursor;
	size_t taken;	   /* of the cursor's ready events */
	byte_array frames; /* the consumer's stack */
};

/* In the heap, by the time of a strand's next event. */
struct entry {
	uint64_t time;
	struct strand *strand;
};

struct walk {
	const struct trace *trace;
	enum walk_order order;
	struct walk_rules rules;
	struct stream_progress progress;
	struct stream_pool pool;
	struct gaps gaps;
	size_t frame_size;
	size_t next_thread;
	ARRAY(struct entry) heap;
	bool top_is_stale; /* the last batch came from it */
};

struct walk *walk_new(const struct trace *trace, const struct filter *filter, enum walk_order order)
{
	struct walk *walk = memory_zeroed(1, sizeof(*walk));

	walk->trace = trace;
	walk_rules_init(&walk->rules, trace, filter, &walk->gaps);
	walk->order = walk->rules.awaits ? WALK_BY_THREAD : order;
	walk->progress.total = walk_rules_count_events(&walk->rules);
	walk->pool = (struct stream_pool){ .trace = trace,
					   .gaps = &walk->gaps,
					   .progress = &walk->progress };
	return walk;
}

void walk_keep_marks(struct walk *walk)
{
	walk->rules.keeps_marks = true;
}

void walk_keep_strands(struct walk *walk)
{
	walk->rules.keeps_strands = true;
}

void walk_keep_values(struct walk *walk)
{
	walk->rules.keeps_values |= walk->trace->has_values;
}

void walk_keep_imports(struct walk *walk)
{
	walk->rules.keeps_values = true;
}

void walk_keep_lines(struct walk *walk)
{
	walk->rules.keeps_lines = walk->rules.keeps_values = true;
}

void walk_keep_heap(struct walk *walk)
{
	walk->rules.keeps_heap = walk->trace->heap != NULL;
	walk->rules.keeps_values |= walk->rules.keeps_heap;
}

void walk_keep_retained(struct walk *walk, heap_kept_array *kept)
{
	walk->rules.kept = kept;
}

void walk_keep_frames(struct walk *walk, size_t size)
{
	walk->frame_size = size;
}

void walk_keep_waits(struct walk *walk, walk_wait_source *source, const void *context)
{
	walk->rules.waits = walk->rules.awaits ? NULL : source;
	walk->rules.waits_context = context;
}

void walk_keep_tracer(struct walk *walk, uint64_t shortest)
{
	walk->rules.keeps_tracer = true;
	walk->rules.shortest_stretch = shortest;
}

void walk_keep_payments(struct walk *walk)
{
	walk->rules.keeps_payments = true;

	/* An entry that waited to be long enough would come after the payments inside it. */
	walk->rules.threshold = 0;
}

bool walk_covers(const struct walk *walk, const struct thread *thread, uint64_t *from, uint64_t *to)
{
	*from = MAX(*from, walk->rules.from);
	*to = MIN(*to, walk->rules.to);
	return walk_rules_want_thread(&walk->rules, thread);
}

static void free_strand(struct strand *strand)
{
	cursor_close(&strand->cursor);
	free(strand->frames.items);
	free(strand);
}

void walk_end(struct walk *walk, struct gaps *gaps)
{
	array_for_each(entry, &walk->heap)
		free_strand(entry->strand);
	stream_progress_end(&walk->progress, walk->trace);
	gaps_move(gaps, &walk->gaps);
	free(walk->heap.items);
	walk_rules_free(&walk->rules);
	stream_pool_free(&walk->pool);
	free(walk);
}

static void sift_down(struct walk *walk, struct entry entry)
{
	struct entry *heap = walk->heap.items;
	size_t at = 0;

	for (size_t child = 1; child < walk->heap.count; at = child, child = 2 * at + 1) {
		child += child + 1 < walk->heap.count && heap[child + 1].time < heap[child].time;
		if (entry.time <= heap[child].time)
			break;
		heap[at] = heap[child];
	}
	heap[at] = entry;
}

static void push(struct walk *walk, struct entry entry)
{
	size_t at = walk->heap.count;

	array_add(&walk->heap);
	for (; at && entry.time < walk->heap.items[(at - 1) / 2].time; at = (at - 1) / 2)
		walk->heap.items[at] = walk->heap.items[(at - 1) / 2];
	walk->heap.items[at] = entry;
}

/* Finds the time of the strand's next event. If there is none, frees the strand. */
static bool look_ahead(struct entry *entry)
{
	struct strand *strand = entry->strand;

	if (strand->taken == strand->cursor.ready) {
		strand->taken = 0;
		if (!cursor_refill(&strand->cursor)) {
			free_strand(strand);
			return false;
		}
	}
	entry->time = strand->cursor.events.items[strand->taken].time;
	return true;
}

static void begin_next_thread(struct walk *walk)
{
	const struct thread *thread = &walk->trace->threads.items[walk->next_thread++];

	if (!walk_rules_want_thread(&walk->rules, thread))
		return;
	if (walk->heap.count == LIMIT_OVERLAPPING_THREADS) {
		gaps_add(&walk->gaps, NULL,
			 "more than %u threads overlap, so some are left out; choose with "
			 "--tid or --pid",
			 LIMIT_OVERLAPPING_THREADS);
		return;
	}

	struct entry entry = { .strand = memory_zeroed(1, sizeof(struct strand)) };

	cursor_open(&entry.strand->cursor, &walk->rules, &walk->pool, thread);
	if (look_ahead(&entry))
		push(walk, entry);
}

/* No thread that is not yet begun has an event before this. */
static uint64_t next_thread_time(const struct walk *walk)
{
	if (walk->next_thread >= walk->trace->threads.count || walk->order != WALK_BY_TIME)
		return UINT64_MAX;

	const struct thread *next = &walk->trace->threads.items[walk->next_thread];

	return recording_time(next->recording, next->first);
}

bool walk_next(struct walk *walk, struct walk_batch *batch)
{
	if (walk->top_is_stale) {
		struct entry top = walk->heap.items[0];

		sift_down(walk, look_ahead(&top) ? top : walk->heap.items[--walk->heap.count]);
	}

	/* Threads are begun as late as can be, so that memory follows those that overlap. */
	while (walk->next_thread < walk->trace->threads.count &&
	       (!walk->heap.count || next_thread_time(walk) < walk->heap.items[0].time))
		begin_next_thread(walk);
	walk->top_is_stale = walk->heap.count > 0;
	if (!walk->heap.count)
		return false;

	struct strand *strand = walk->heap.items[0].strand;
	const struct walk_event *events = strand->cursor.events.items;
	uint64_t until = next_thread_time(walk);
	size_t end = strand->cursor.ready;

	for (size_t i = 1; i <= 2 && i < walk->heap.count; i++)
		until = MIN(until, walk->heap.items[i].time);
	if (events[end - 1].time > until)
		for (end = strand->taken; events[end].time <= until;)
			end++;
	*batch = cursor_batch(&strand->cursor, &strand->frames, walk->frame_size);
	batch->events += strand->taken;
	batch->count = end - strand->taken;
	if (batch->values)
		batch->values += strand->taken;
	strand->taken = end;
	return true;
}
