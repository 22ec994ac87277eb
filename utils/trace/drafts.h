/*
 * Takes down what a stitcher finds in one process: each strand's words, and the calls that may host
 * its work. Times are in ticks. For this folder alone.
 */
#pragma once

#include "utils/base/map.h"
#include "utils/format/event.h"
#include "utils/trace/logical_store.h"

/* An exit that no event has: the call goes on after the recording. */
#define DRAFT_OUTLASTS ((enum event_kind)3)

/* A strand's words are stored whenever it has so many. */
#define DRAFT_SEGMENT_WORDS 8192u

/* A call that was open at a hand-off. In all these arrays, index 0 stands for none. */
struct anchor {
	uint64_t end;
	uint64_t position; /* of its exit, among its strand's words */
	uint32_t strand;
	uint32_t parent; /* the next one outwards in its strand */
};

/* An await by an anchor's call, or by a scheduler for it. */
struct anchored_await {
	uint64_t anchor;
	uint64_t start;
	uint64_t end;
	uint64_t position;
};

/* Of a logical strand. */
struct origin {
	uint32_t ticket;
	uint32_t given;	 /* the innermost anchor at its hand-off */
	uint32_t ran_in; /* the same where it first ran, if its hand-off was not known by then */
	uint32_t host;
	bool is_placed;
};

struct drafts {
	struct logical *logical;
	const uint16_t *roles;
	uint32_t thread; /* the index of the one in hand */
	struct pace pace;
	uint64_t slack;	       /* how stale a reading of the clock may be */
	uint32_t first_strand; /* of the process */

	ARRAY(struct anchor) anchors;
	ARRAY(struct anchored_await) awaits;
	ARRAY(struct origin) origins; /* from `first_strand` on */
	MAP(uint32_t) tickets;	      /* to anchors */
};

struct drafts drafts_new(struct logical *logical, const uint16_t *roles);
void drafts_free(struct drafts *drafts);

static inline void drafts_set_pace(struct drafts *drafts, struct pace pace)
{
	drafts->pace = pace;
}

void drafts_begin(struct drafts *drafts, struct strand *strand);

/* `outer` is the strand that it has just run in, or NULL. */
void drafts_end(struct drafts *drafts, struct strand *strand, struct strand *outer, uint64_t ticks);

/* For drafts_add() alone. */
void drafts_prepare(struct drafts *drafts, struct strand *strand, uint32_t epoch);

static inline void drafts_add(struct drafts *drafts, struct strand *strand, uint64_t word,
			      uint32_t epoch)
{
	struct strand_draft *draft = &strand->draft;

	if (__builtin_expect(draft->words.count >= draft->words.capacity || draft->epoch != epoch ||
				     memcmp(&draft->pace, &drafts->pace, sizeof(draft->pace)) != 0,
			     0))
		drafts_prepare(drafts, strand, epoch);
	draft->words.items[draft->words.count++] = word;
}

void drafts_add_run(struct drafts *drafts, struct strand *strand, const uint64_t *words,
		    size_t count, uint32_t epoch);

/* `word` has a kind and an operand. */
static inline void drafts_add_at(struct drafts *drafts, struct strand *strand, uint32_t word,
				 uint64_t ticks)
{
	drafts_add(drafts, strand, ticks << 32 | word, (uint32_t)(ticks >> 32));
}

static inline uint64_t drafts_position(const struct strand *strand)
{
	return strand->draft.stored + strand->draft.words.count;
}

static inline uint32_t drafts_word(enum logical_word word)
{
	return (uint32_t)event_make(EVENT_GREENLET, word, 0);
}

static inline uint32_t drafts_exit_word(enum event_kind exit)
{
	return exit == DRAFT_OUTLASTS ? drafts_word(LOGICAL_OUTLAST) : exit;
}

/* For the strand's innermost call. */
static inline void drafts_add_exit(struct drafts *drafts, struct strand *strand,
				   enum event_kind exit, uint64_t ticks)
{
	uint32_t anchor = array_last(&strand->calls)->anchor;

	if (anchor) {
		drafts->anchors.items[anchor].end = ticks;
		drafts->anchors.items[anchor].position = drafts_position(strand);
	}
	drafts_add_at(drafts, strand, drafts_exit_word(exit), ticks);
}

/* Adds the whole of an <await> frame, which began at `strand->since`. */
void drafts_add_await(struct drafts *drafts, struct strand *strand, enum event_kind exit,
		      uint64_t ticks);

/* Another strand begins to run inside this one; `inner` stops doing so, and has not ended. */
void drafts_lend(struct drafts *drafts, struct strand *outer, uint64_t ticks);
void drafts_take_back(struct drafts *drafts, struct strand *outer, struct strand *inner,
		      uint64_t ticks);

/* The strand's innermost call hands on work. */
void drafts_give(struct drafts *drafts, struct strand *strand, uint32_t ticket);

/* Once all the threads of the process are stitched: adds a nest for each of their strands. */
void hosts_find(struct drafts *drafts);
