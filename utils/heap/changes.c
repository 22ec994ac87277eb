#include "utils/heap/changes.h"

#include <sys/param.h>

#include "utils/format/heap.h"
#include "utils/trace/limits.h"
#include "utils/trace/stream.h"
#include "utils/trace/sync_words.h"

/* A thread that is being read. */
struct source {
	struct stream stream;
	struct sync_words words;
	bool has_begun;
	struct change next;
};

struct merge {
	struct trace *trace;
	struct stream_pool pool;
	size_t next_thread;
	ARRAY(struct source *) queue; /* a binary heap, by the time of the next change */
	bool is_whole;
};

static bool find_in_block(struct source *source)
{
	struct stream *stream = &source->stream;

	for (const uint64_t *at = stream->next, *end = stream->end; at < end; at++) {
		enum event_kind kind = event_kind(*at);
		uint64_t values[2];

		if (kind < EVENT_EPOCH)
			continue;
		if (kind == EVENT_EPOCH)
			stream->epoch = event_clock(*at);
		if (kind == EVENT_SYNC_DATA)
			sync_words_add(&source->words, *at);
		if (kind != EVENT_SYNC || !sync_words_take(&source->words, *at, values) ||
		    !heap_is_sync(sync_type_of(*at)))
			continue;

		struct heap_change change = heap_change_of(*at, values);

		source->next.time =
			recording_time(stream->recording, event_ticks(*at, stream->epoch));
		source->next.block = change.block;
		source->next.bytes = change.bytes;
		source->next.kind = sync_type_of(*at) == SYNC_FREE ? CHANGE_FREE : CHANGE_ALLOCATE;
		stream->next = at + 1;
		return true;
	}
	return false;
}

static void free_source(struct source *source)
{
	stream_close(&source->stream);
	free(source);
}

/* Finds the thread's next change. If there is none, frees the source. */
static bool advance(struct merge *merge, struct source *source)
{
	const struct thread *thread = source->stream.thread;

	while (!find_in_block(source)) {
		enum stream_result result = stream_advance(&source->stream);

		if (result == STREAM_END) {
			merge->is_whole &= stream_has_all(&source->stream) &&
					   source->stream.position >= thread->ring_end;
			free_source(source);
			return false;
		}

		/* What --keep-last has dropped is allowed for. */
		if (result == STREAM_AFTER_LOSS) {
			merge->is_whole &= !source->has_begun && thread->dropped;
			source->words.count = 0;
		}
		source->has_begun = true;
	}
	return true;
}

static uint64_t time_at(const struct merge *merge, size_t at)
{
	return merge->queue.items[at]->next.time;
}

static void sift_down(struct merge *merge, struct source *source)
{
	size_t at = 0, count = merge->queue.count;

	for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
		child += child + 1 < count && time_at(merge, child + 1) < time_at(merge, child);
		if (source->next.time <= time_at(merge, child))
			break;
		merge->queue.items[at] = merge->queue.items[child];
	}
	merge->queue.items[at] = source;
}

static void begin_thread(struct merge *merge, const struct thread *thread)
{
	if (!thread->process || !heap_of(merge->trace, thread->process)->is_chosen)
		return;
	if (merge->queue.count == LIMIT_OVERLAPPING_THREADS) {
		merge->is_whole = false;
		return;
	}

	struct source *source = memory_zeroed(1, sizeof(*source));
	size_t at = merge->queue.count;

	source->stream = stream_open(&merge->pool, thread);
	source->next.process = (uint32_t)(thread->process - merge->trace->processes.items);
	if (!advance(merge, source))
		return;
	array_add(&merge->queue);
	for (; at && source->next.time < time_at(merge, (at - 1) / 2); at = (at - 1) / 2)
		merge->queue.items[at] = merge->queue.items[(at - 1) / 2];
	merge->queue.items[at] = source;
}

/* Threads are begun as late as can be, so that memory follows those that overlap. */
static void begin_due_threads(struct merge *merge)
{
	for (; merge->next_thread < merge->trace->threads.count; merge->next_thread++) {
		const struct thread *thread = &merge->trace->threads.items[merge->next_thread];

		if (merge->queue.count &&
		    recording_time(thread->recording, thread->first) > time_at(merge, 0))
			return;
		begin_thread(merge, thread);
	}
}

bool changes_merge(struct trace *trace, const change_array *logged,
		   bool (*take)(void *context, const struct change *change), void *context)
{
	struct merge merge = { trace, { .trace = trace, .gaps = &trace->gaps }, .is_whole = true };
	size_t taken = 0;
	bool goes_on = true;

	for (begin_due_threads(&merge); goes_on && merge.queue.count; begin_due_threads(&merge)) {
		struct source *source = merge.queue.items[0];

		if (taken < logged->count && logged->items[taken].time < source->next.time) {
			goes_on = take(context, &logged->items[taken++]);
			continue;
		}
		goes_on = take(context, &source->next);
		sift_down(&merge, advance(&merge, source) ? source
							  : merge.queue.items[--merge.queue.count]);
	}
	while (taken < logged->count)
		take(context, &logged->items[taken++]);
	array_for_each(source, &merge.queue)
		free_source(*source);
	free(merge.queue.items);
	stream_pool_free(&merge.pool);
	return merge.is_whole && goes_on;
}
