#include "utils/trace/parts.h"

#include "utils/base/cores.h"
#include "utils/base/parallel.h"
#include "utils/trace/cuts.h"
#include "utils/trace/seam.h"

/* A smaller part would not repay its warm-up and its merging. A larger one's sum may be large. */
#define MIN_PART_WORDS (1u << 18)
#define MAX_PART_WORDS (1u << 21)

/*
 * A part is given up once its sum and its stack have more, and is then read straight into the
 * whole. Many such parts would take much memory, and as long to merge as to read.
 */
#define MAX_PART_ITEMS 100000u

/* With this many, no core is idle for long at the end. */
#define PARTS_PER_CORE 8u

/* A cursor, and the consumer's stack for its thread. */
struct reader {
	struct cursor cursor;
	byte_array frames;
};

/* One that is waiting to be merged. */
struct part {
	bool is_read; /* and not given up */
	void *sum;
	struct gaps gaps;
	struct seam seam;
	struct cursor cursor; /* where it stopped, if the part is some of a thread's chunks */
};

struct reading {
	const struct parts_consumer *consumer;
	struct walk_rules rules;
	struct stream_progress progress;
	cut_array cuts;
	struct part **parts;				/* beside those */
	struct stream_pool pools[PARALLEL_MAX_THREADS]; /* by worker */

	/* For whichever worker is merging. */
	void *whole;
	struct gaps gaps;
	struct stream_pool pool;
	struct reader reader; /* at the end of the last part, if its thread goes on */
};

/* Gives the sum the events that the cursor holds. */
static void flush(const struct reading *reading, struct cursor *cursor, byte_array *frames,
		  void *sum)
{
	cursor->ready = cursor->events.count;

	struct walk_batch batch = cursor_batch(cursor, frames, reading->consumer->frame_size);

	if (batch.count)
		reading->consumer->add(sum, &batch);
	cursor->events.count = cursor->ready = 0;
}

/* False if it has given up, which it never does for the whole. */
static bool read_to_pause(const struct reading *reading, struct reader *reader, void *sum)
{
	const struct parts_consumer *consumer = reading->consumer;

	while (cursor_refill(&reader->cursor)) {
		struct walk_batch batch =
			cursor_batch(&reader->cursor, &reader->frames, consumer->frame_size);

		consumer->add(sum, &batch);
		if (sum != reading->whole &&
		    consumer->count_items(sum) + reader->cursor.levels.count > MAX_PART_ITEMS)
			return false;
	}
	return true;
}

static void close_reader(struct reader *reader)
{
	cursor_close(&reader->cursor);
	free(reader->frames.items);
	reader->frames = (byte_array){ 0 };
}

static bool read_threads(const struct reading *reading, const struct cut *cut,
			 struct stream_pool *pool, void *sum)
{
	bool is_read = true;

	for (size_t i = cut->thread; is_read && i < cut->end_thread; i++) {
		const struct thread *thread = &pool->trace->threads.items[i];
		struct reader reader = { 0 };

		if (!walk_rules_want_thread(&reading->rules, thread))
			continue;
		cursor_open(&reader.cursor, &reading->rules, pool, thread);
		is_read = read_to_pause(reading, &reader, sum);
		close_reader(&reader);
	}
	return is_read;
}

static bool read_chunks(const struct reading *reading, const struct cut *cut,
			struct stream_pool *pool, struct part *part)
{
	struct reader reader = { 0 };
	struct cursor *cursor = &reader.cursor;

	cursor_open(cursor, &reading->rules, pool, &pool->trace->threads.items[cut->thread]);
	if (cut->chunk)
		seam_warm_up(&part->seam, cursor, cut->warm_up, cut->chunk);
	cursor->stream.pause = cut->pause;
	if (!read_to_pause(reading, &reader, part->sum)) {
		close_reader(&reader);
		return false;
	}
	seam_leave(cursor);
	flush(reading, cursor, &reader.frames, part->sum);
	cursor_leave_pool(cursor);
	part->cursor = *cursor;
	free(reader.frames.items);
	return true;
}

static void read_part(void *context, size_t index, size_t worker)
{
	struct reading *reading = context;
	const struct cut *cut = &reading->cuts.items[index];
	struct part *part = reading->parts[index] = memory_zeroed(1, sizeof(*part));
	struct stream_pool *pool = &reading->pools[worker];

	part->sum = reading->consumer->new_sum(reading->consumer->context);
	pool->trace = reading->rules.trace;
	pool->gaps = &part->gaps;
	pool->progress = &reading->progress;
	part->is_read = cut->chunk || cut->pause ? read_chunks(reading, cut, pool, part)
						 : read_threads(reading, cut, pool, part->sum);
}

static void keep_part(struct reading *reading, struct part *part)
{
	reading->consumer->merge(reading->whole, part->sum);
	gaps_move(&reading->gaps, &part->gaps);
}

/* Takes the whole's reader to the end of a part that is some of a thread's chunks. */
static void follow_thread(struct reading *reading, const struct cut *cut, struct part *part)
{
	struct reader *reader = &reading->reader;
	struct cursor *cursor = &reader->cursor;

	part->cursor.stream.pool = &reading->pool;
	if (!cut->chunk)
		cursor_open(cursor, &reading->rules, &reading->pool,
			    &reading->rules.trace->threads.items[cut->thread]);
	if (part->is_read && (!cut->chunk || seam_fits(&part->seam, cursor, &part->cursor))) {
		seam_join(cursor, &part->cursor);
		flush(reading, cursor, &reader->frames, reading->whole);
		keep_part(reading, part);
		cursor_close(cursor);
		*cursor = part->cursor;
		flush(reading, cursor, &reader->frames, reading->whole);
	} else {
		if (part->is_read)
			cursor_close(&part->cursor);
		cursor->stream.pause = cut->pause;
		read_to_pause(reading, reader, reading->whole);
	}
	if (!cut->pause)
		close_reader(reader);
}

static void merge_part(void *context, size_t index)
{
	struct reading *reading = context;
	const struct cut *cut = &reading->cuts.items[index];
	struct part *part = reading->parts[index];

	reading->pool.progress = part->is_read ? NULL : &reading->progress;
	if (cut->chunk || cut->pause)
		follow_thread(reading, cut, part);
	else if (part->is_read)
		keep_part(reading, part);
	else
		read_threads(reading, cut, &reading->pool, reading->whole);
	reading->consumer->free_sum(part->sum);
	gaps_free(&part->gaps);
	seam_free(&part->seam);
	free(part);
}

/* Unless the trace says otherwise. To ask about the cores takes longer than a small trace does. */
static struct sharing choose_sharing(const struct walk_rules *rules)
{
	uint64_t words = cuts_count_words(rules);

	if (rules->trace->sharing.cores)
		return rules->trace->sharing;
	if (words < 2 * (uint64_t)MIN_PART_WORDS)
		return (struct sharing){ .cores = 1 };

	uint32_t cores = MIN(howmany(cores_available(), 1000), PARALLEL_MAX_THREADS);

	words /= (uint64_t)cores * PARTS_PER_CORE;
	return (struct sharing){ cores, (uint32_t)MIN(MAX(words, MIN_PART_WORDS), MAX_PART_WORDS) };
}

void parts_add_up(struct trace *trace, const struct filter *filter,
		  const struct parts_consumer *consumer, void *whole)
{
	struct reading reading = { .consumer = consumer, .whole = whole };

	walk_rules_init(&reading.rules, trace, filter, &reading.gaps);
	reading.progress.total = walk_rules_count_events(&reading.rules);
	reading.pool = (struct stream_pool){ .trace = trace, .gaps = &reading.gaps };

	struct sharing sharing = choose_sharing(&reading.rules);

	if (sharing.cores > 1)
		reading.cuts = cuts_find(&reading.rules, sharing.words);
	if (reading.cuts.count > 1) {
		reading.parts = memory_zeroed(reading.cuts.count, sizeof(struct part *));
		parallel_in_order(reading.cuts.count, sharing.cores, read_part, merge_part,
				  &reading);
	} else {
		reading.pool.progress = &reading.progress;
		read_threads(&reading, &(struct cut){ .end_thread = trace->threads.count },
			     &reading.pool, whole);
	}
	stream_progress_end(&reading.progress, trace);
	gaps_move(&trace->gaps, &reading.gaps);
	for (size_t i = 0; i < PARALLEL_MAX_THREADS; i++)
		stream_pool_free(&reading.pools[i]);
	stream_pool_free(&reading.pool);
	free(reading.parts);
	free(reading.cuts.items);
	walk_rules_free(&reading.rules);
}
