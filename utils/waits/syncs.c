#include "utils/waits/syncs.h"

#include <sys/param.h>

#include "utils/format/heap.h"
#include "utils/trace/limits.h"
#include "utils/trace/stream.h"
#include "utils/trace/sync_words.h"

struct reader {
	struct syncs *syncs;
	uint32_t thread;
	size_t first; /* the index of its SYNC_BEGIN */
	uint64_t now; /* that of its last sync */
	struct sync_words words;
	struct sync blocks[SYNC_MAX_NESTING]; /* a signal handler may come before a block's wake */
	size_t block_count;
	bool is_blocked;	 /* in the last of those, and not interrupted */
	uint64_t wants_gil_from; /* or 0 */
	uint32_t job;		 /* a SYNC_JOB_BEGIN that has no task yet, or NO_SYNC */
	bool has_ended;
	bool ends_process;
};

static struct sync *add(struct reader *reader, struct sync sync)
{
	if (sync.type != SYNC_BEGIN)
		sync.began = MAX(sync.began, reader->now + 2);
	sync.time = reader->now = MAX(sync.time, sync.began);
	sync.thread = reader->thread;
	sync.cause = sync.partner = NO_SYNC;
	sync.reason = sync_is_of_gil(&sync) ? REASON_GIL : REASON_UNKNOWN;
	return memcpy(array_add(&reader->syncs->list), &sync, sizeof(sync));
}

static struct sync *wake(struct reader *reader, uint64_t time, enum sync_outcome outcome)
{
	struct sync block = reader->blocks[reader->block_count - 1];

	block.type = SYNC_WAKE;
	block.time = time;
	block.outcome = outcome;
	reader->is_blocked = false;
	return add(reader, block);
}

static void take_block(struct reader *reader, struct sync sync)
{
	if (sync.detail == CAUSE_GIL) {
		reader->wants_gil_from =
			reader->wants_gil_from ? reader->wants_gil_from : sync.time;
		return;
	}

	/* Cancellation and longjmp leave blocks that never wake. */
	if (reader->block_count == SYNC_MAX_NESTING)
		memmove(reader->blocks, reader->blocks + 1, --reader->block_count * sizeof(sync));
	reader->blocks[reader->block_count++] = sync;
	reader->is_blocked = true;
}

static void take_wake(struct reader *reader, struct sync sync)
{
	if (!reader->block_count || (reader->wants_gil_from && !reader->is_blocked))
		return;
	wake(reader, sync.time, sync.detail % 4)->result = sync.object;
	reader->block_count--;
}

static void take_sync(struct reader *reader, struct sync sync)
{
	struct syncs *syncs = reader->syncs;
	struct thread_syncs *thread = &syncs->threads[reader->thread];

	if (sync.type == SYNC_CPU) {
		if (!thread->samples.count || sync.time > array_last(&thread->samples)->time)
			*array_add(&thread->samples) =
				(struct cpu_sample){ sync.time, sync.object, sync.detail };
		return;
	}
	if (sync.type == SYNC_TRACER) {
		uint64_t from = thread->tracer.count ? array_last(&thread->tracer)->end : 0;
		uint64_t start =
			sync.time -
			MIN(sync.time, recording_nanoseconds(
					       syncs->trace->threads.items[sync.thread].recording,
					       sync.object));

		if (sync.time > from)
			*array_add(&thread->tracer) =
				(struct stretch){ MAX(start, from), sync.time };
		return;
	}
	if (reader->is_blocked && sync.type != SYNC_WAKE)
		wake(reader, sync.time, OUTCOME_FAILED);
	if (sync.type == SYNC_BLOCK) {
		take_block(reader, sync);
	} else if (sync.type == SYNC_WAKE) {
		take_wake(reader, sync);
	} else if (sync.type == SYNC_BEGIN) {
		syncs->list.items[reader->first].object = sync.object;
		syncs->list.items[reader->first].extra = sync.extra;
	} else if (sync.type == SYNC_END) {
		reader->ends_process |= sync.detail;
	} else if (sync.type && sync.type < SYNC_TYPES) {
		if (sync_is_of_gil(&sync) && reader->wants_gil_from)
			sync.began = reader->wants_gil_from;
		reader->wants_gil_from = 0;
		reader->job = sync.type == SYNC_JOB_BEGIN ? (uint32_t)syncs->list.count
			      : sync.type == SYNC_JOB_END ? NO_SYNC
							  : reader->job;
		add(reader, sync);
	}
}

static void take_word(struct reader *reader, struct stream *stream, uint64_t word)
{
	enum event_kind kind = event_kind(word);
	uint64_t values[2];

	reader->has_ended |= kind == EVENT_SYNC && sync_type_of(word) == SYNC_END;
	if (kind == EVENT_EPOCH) {
		stream->epoch = event_clock(word);
	} else if (kind == EVENT_SYNC_DATA) {
		sync_words_add(&reader->words, word);
	} else if (kind == EVENT_TASK && reader->job != NO_SYNC) {
		reader->syncs->list.items[reader->job].extra = event_operand(word);
		reader->job = NO_SYNC;
	} else if (kind == EVENT_SYNC && sync_words_take(&reader->words, word, values) &&
		   !heap_is_sync(sync_type_of(word))) {
		uint64_t time =
			MIN(recording_time(stream->recording, event_ticks(word, stream->epoch)),
			    WAITS_END_OF_TIME);

		take_sync(reader, (struct sync){
					  .began = time,
					  .time = time,
					  .object = values[0],
					  .extra = values[1],
					  .detail = sync_detail_of(word),
					  .type = (uint8_t)sync_type_of(word),
				  });
	}
}

/*
 * A thread that was not seen to end ran until its process did. But one that calls libc after its
 * end gets another thread, which has no syncs.
 */
static void end_thread(struct reader *reader, const struct thread *thread)
{
	struct syncs *syncs = reader->syncs;
	uint64_t ticks = thread->last;
	bool has_syncs = syncs->threads[reader->thread].samples.count ||
			 syncs->list.count > reader->first + 1;

	if (!reader->has_ended && has_syncs && thread->process && !thread->is_vforked)
		ticks = MAX(ticks, thread->process->end);

	uint64_t end = MIN(recording_time(thread->recording, ticks), WAITS_END_OF_TIME);

	if (reader->is_blocked)
		wake(reader, end, OUTCOME_FAILED)->flags = SYNC_IS_UNFINISHED;
	else if (reader->wants_gil_from)
		add(reader, (struct sync){ .type = SYNC_GIL_TAKE,
					   .began = reader->wants_gil_from,
					   .time = end,
					   .flags = SYNC_IS_UNFINISHED });
	add(reader, (struct sync){ .type = SYNC_END,
				   .began = end,
				   .flags = reader->ends_process ? SYNC_ENDS_PROCESS : 0 });
}

static void read_thread(struct syncs *syncs, struct stream_pool *pool, const struct thread *thread)
{
	struct trace *trace = syncs->trace;
	AUTO(stream_close) struct stream stream = stream_open(pool, thread);
	struct reader reader = { .syncs = syncs,
				 .thread = (uint32_t)(thread - trace->threads.items),
				 .first = syncs->list.count,
				 .job = NO_SYNC };
	uint64_t began = MIN(recording_time(thread->recording, thread->first), WAITS_END_OF_TIME);

	add(&reader, (struct sync){ .type = SYNC_BEGIN, .began = began });
	for (enum stream_result result; (result = stream_advance(&stream)) != STREAM_END;) {
		if (syncs->list.count >= LIMIT_SYNCS) {
			gaps_add(&trace->gaps, NULL,
				 "there are more than %u syncs; the rest are not read",
				 LIMIT_SYNCS);
			break;
		}
		if (result == STREAM_AFTER_LOSS) {
			reader.words.count = reader.block_count = reader.wants_gil_from = 0;
			reader.is_blocked = false;
		}
		for (const uint64_t *at = stream.next; at < stream.end; at++)
			if (event_kind(*at) >= EVENT_EPOCH)
				take_word(&reader, &stream, *at);
	}
	end_thread(&reader, thread);
}

struct timed {
	uint64_t time;
	uint32_t index;
};

static int compare_timed(const void *left, const void *right)
{
	const struct timed *a = left, *b = right;

	return a->time != b->time ? ORDER(a->time, b->time) : ORDER(a->index, b->index);
}

static void put_in_order(struct syncs *syncs)
{
	AUTO_FREE ARRAY(struct timed) all = { 0 };

	array_reserve(&all, syncs->list.count);
	array_for_each(sync, &syncs->list)
		*array_add(&all) = (struct timed){ sync->time, syncs_index(syncs, sync) };
	array_sort(&all, compare_timed);
	array_reserve(&syncs->order, all.count);
	array_for_each(timed, &all)
		*array_add(&syncs->order) = timed->index;
}

struct syncs *syncs_read(struct trace *trace)
{
	struct syncs *syncs = memory_zeroed(1, sizeof(*syncs));
	AUTO(stream_pool_free) struct stream_pool pool = { .trace = trace, .gaps = &trace->gaps };

	syncs->trace = trace;
	syncs->threads = memory_zeroed(trace->threads.count, sizeof(*syncs->threads));
	array_for_each(thread, &trace->threads)
		read_thread(syncs, &pool, thread);

	/* The list has stopped growing, so its items stay in place from here on. */
	array_for_each(sync, &syncs->list)
		if (sync->type == SYNC_BEGIN)
			syncs->threads[sync->thread].first = sync;
		else if (sync->type == SYNC_END)
			syncs->threads[sync->thread].last = sync;
	put_in_order(syncs);
	return syncs;
}

void syncs_free(struct syncs *syncs)
{
	for (size_t i = 0; i < syncs->trace->threads.count; i++) {
		free(syncs->threads[i].samples.items);
		free(syncs->threads[i].tracer.items);
	}
	free(syncs->threads);
	free(syncs->list.items);
	free(syncs->order.items);
	free(syncs->links.items);
	free(syncs->pickups.items);
	free(syncs->exits.items);
	free(syncs);
}

/* A thread may have nothing else, so its neighbours are looked for only so far. */
#define MAX_SKIPPED 64

static bool is_aside(const struct sync *sync)
{
	return sync_is_of_gil(sync) || sync->type == SYNC_YIELD;
}

struct sync *sync_before(const struct sync *sync)
{
	for (int i = 0; sync->type != SYNC_BEGIN && i < MAX_SKIPPED; i++)
		if (!is_aside(--sync))
			break;
	return (struct sync *)sync;
}

struct sync *sync_after(const struct sync *sync)
{
	for (int i = 0; sync->type != SYNC_END && i < MAX_SKIPPED; i++)
		if (!is_aside(++sync))
			break;
	return (struct sync *)sync;
}

uint32_t syncs_number(const struct syncs *syncs, struct intern *table, const struct sync *sync,
		      uint64_t object)
{
	const struct thread *thread = &syncs->trace->threads.items[sync->thread];
	const uint32_t key[] = { (uint32_t)object, (uint32_t)(object >> 32),
				 thread->recording->index,
				 object & SYNC_SHARED ? 0 : thread->identity.process };

	return intern_add(table, key, sizeof(key));
}

void syncs_link(struct syncs *syncs, const struct sync *from, const struct sync *to,
		enum link_kind kind)
{
	if (from && sync_effect(from).time <= to->time)
		*array_add(&syncs->links) =
			(struct link){ sync_effect(from), { to->time, to->thread }, 0, kind };
}

void syncs_explain(const struct syncs *syncs, struct sync *wake, const struct sync *cause)
{
	if (!cause || sync_effect(cause).time > wake->time)
		return;
	wake->cause = syncs_index(syncs, cause);
	wake->flags |= SYNC_IS_EXPLAINED;
}
