/*
 * Reads one thread's ring ahead of the chunks, for its watcher. With --keep-slow it holds the words
 * until their calls have verdicts, and then gives them out without the insides of the dropped ones.
 *
 * A dropped frame keeps its entry and its exit, under the id of a stand-in. So its time is not
 * taken for its caller's, and a coroutine's runs can still be joined. In between are what the
 * dropped words cost, and the words that are about more than this call: syncs, tickets and names.
 */
#pragma once

#include "utils/format/ring_reader.h"
#include "utils/record/unstored.h"
#include "utils/record/watcher.h"

/* For all threads together. Beyond this, the calls that have waited longest are kept. */
#define SIEVE_MAX_HELD ((size_t)256000000)

#define SIEVE_MAX_NESTING 16

/* A dropped frame, or a frame that stays inside a dropped one. */
struct sieve_frame {
	uint32_t depth;
	bool is_dropped;
	bool is_of_callee; /* see struct subject_run */
};

/* How far the words have been given out. A copy can go ahead, and be thrown away. */
struct sieve_cursor {
	uint64_t position;
	size_t run; /* the index of the next */
	uint32_t depth;
	uint32_t nesting;
	struct sieve_frame frames[SIEVE_MAX_NESTING];
	struct unstored unstored;
	bool keeps_note; /* the latest, whose data words follow */
};

struct sieve {
	struct triggers *triggers;
	struct watcher *watcher;
	uint32_t process;
	uint64_t end; /* of the words that have been read */

	/* The rest is for --keep-slow. */
	ARRAY(uint64_t) words; /* those up to `end` */
	subject_run_array runs;
	size_t judged; /* how many of the runs are known to have verdicts */
	size_t held;   /* its part of triggers->held */
	struct sieve_cursor cursor;
};

struct sieve *sieve_new(struct triggers *triggers, const struct thread_identity *thread);
void sieve_free(struct sieve *sieve);

static inline bool sieve_drops(const struct sieve *sieve)
{
	return sieve && sieve->triggers->marks[TRIGGER_KEEP_SLOW];
}

/* Reads and watches up to CHUNK_EVENTS more words. `scratch` has room for those. Sets errno. */
bool sieve_read(struct sieve *sieve, const struct ring_reader *ring, size_t count,
		uint64_t *scratch);

/* The words before this one may be stored. */
uint64_t sieve_ready(struct sieve *sieve);

/*
 * Moves the cursor past up to `span` words, and returns how many it has put in `events` for them.
 * Calls without a verdict stay. A whole chunk's span is cut short rather than end in a dropped
 * frame, since the ring cannot go on from there for those who read a live trace.
 */
size_t sieve_give(struct sieve *sieve, struct sieve_cursor *cursor, uint32_t span,
		  uint64_t *events);

/* The words before this cursor have been stored. */
void sieve_commit(struct sieve *sieve, const struct sieve_cursor *cursor);
