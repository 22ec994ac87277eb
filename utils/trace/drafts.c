#include "utils/trace/drafts.h"

#include <sys/param.h>

#include "utils/trace/roles.h"

struct drafts drafts_new(struct logical *logical, const uint16_t *roles)
{
	struct drafts drafts = { logical, roles, .first_strand = (uint32_t)logical->strands.count };

	array_add(&drafts.anchors);
	return drafts;
}

void drafts_free(struct drafts *drafts)
{
	free(drafts->anchors.items);
	free(drafts->awaits.items);
	free(drafts->origins.items);
	map_free(&drafts->tickets);
}

static struct origin *origin_of(const struct drafts *drafts, const struct strand *strand)
{
	return &drafts->origins.items[strand->draft.number - drafts->first_strand];
}

/* Not before it is needed, as most coroutines that are driven by hand never need one. */
static void give_number(struct drafts *drafts, struct strand *strand)
{
	struct logical *logical = drafts->logical;

	if (strand->draft.number)
		return;

	uint32_t *given = map_find(&drafts->tickets, &strand->ticket, sizeof(strand->ticket));

	strand->draft.number = (uint32_t)logical->strands.count;
	*array_add(&logical->strands) = (struct logical_strand){ .key = strand->key,
								 .start = strand->start,
								 .thread = drafts->thread };
	*array_add(&drafts->origins) =
		(struct origin){ .ticket = strand->ticket, .given = given ? *given : 0 };

	/* A coroutine's ticket is its address, which another may get. */
	if (strand_kind(strand) == STRAND_COROUTINE) {
		origin_of(drafts, strand)->ticket = 0;
		if (given)
			*given = 0;
	}
}

static bool was_given(const struct drafts *drafts, const struct strand *strand)
{
	const uint32_t *given = map_find(&drafts->tickets, &strand->ticket, sizeof(strand->ticket));

	return given && *given;
}

void drafts_begin(struct drafts *drafts, struct strand *strand)
{
	if (strand_kind(strand) != STRAND_COROUTINE || was_given(drafts, strand))
		give_number(drafts, strand);
	if (strand_kind(strand) == STRAND_THREAD)
		drafts->logical->of_thread[drafts->thread] = strand->draft.number;
}

static void store_words(struct drafts *drafts, struct strand *strand)
{
	struct logical *logical = drafts->logical;
	struct strand_draft *draft = &strand->draft;
	uint32_t index = (uint32_t)logical->segments.count;

	give_number(drafts, strand);
	if (!draft->words.count)
		return;
	*array_add(&logical->segments) =
		(struct logical_segment){ spool_size(&logical->spool), (uint32_t)draft->words.count,
					  0 };
	if (draft->last_segment)
		logical->segments.items[draft->last_segment].next = index;
	else
		logical->strands.items[draft->number].first_segment = index;
	draft->last_segment = index;
	spool_add(&logical->spool, draft->words.items, draft->words.count * sizeof(uint64_t));
	draft->stored += draft->words.count;
	draft->words.count = 0;
}

void drafts_prepare(struct drafts *drafts, struct strand *strand, uint32_t epoch)
{
	struct strand_draft *draft = &strand->draft;
	uint32_t pace;

	if (draft->words.count >= DRAFT_SEGMENT_WORDS)
		store_words(drafts, strand);

	uint64_t *words = array_reserve(&draft->words, draft->words.count + 3);

	memcpy(&pace, &drafts->pace, sizeof(pace));
	if (draft->epoch != epoch)
		words[draft->words.count++] = event_make(EVENT_EPOCH, 0, epoch);
	if (memcmp(&draft->pace, &pace, sizeof(pace)) != 0)
		words[draft->words.count++] = event_make(EVENT_GREENLET, LOGICAL_PACE, pace);
	draft->epoch = epoch;
	draft->pace = drafts->pace;
}

void drafts_add_run(struct drafts *drafts, struct strand *strand, const uint64_t *words,
		    size_t count, uint32_t epoch)
{
	drafts_prepare(drafts, strand, epoch);
	array_append(&strand->draft.words, words, count);
}

/*
 * Gives an anchor to the strand's calls: all, or those that may host. Returns the innermost, or 0.
 */
static uint32_t anchor_calls(struct drafts *drafts, struct strand *strand, bool takes_all)
{
	struct strand_call *calls = strand->calls.items;
	size_t first = strand->calls.count;

	while (first && !calls[first - 1].anchor)
		first--;

	uint32_t anchor = first ? calls[first - 1].anchor : 0;

	give_number(drafts, strand);
	for (size_t i = first; i < strand->calls.count; i++) {
		if (i && !takes_all && !(drafts->roles[calls[i].function] & ROLE_HOSTS))
			continue;
		*array_add(&drafts->anchors) =
			(struct anchor){ .strand = strand->draft.number, .parent = anchor };
		calls[i].anchor = anchor = (uint32_t)drafts->anchors.count - 1;
	}
	return anchor;
}

void drafts_give(struct drafts *drafts, struct strand *strand, uint32_t ticket)
{
	uint32_t anchor = anchor_calls(drafts, strand, false);

	*map_at(&drafts->tickets, &ticket, sizeof(ticket)) = anchor;
}

void drafts_add_await(struct drafts *drafts, struct strand *strand, enum event_kind exit,
		      uint64_t ticks)
{
	const struct strand_call *call = array_last(&strand->calls);

	drafts_add_at(drafts, strand, drafts_word(LOGICAL_BEGIN_AWAIT), strand->since);
	while (call > strand->calls.items && !call->anchor &&
	       (drafts->roles[call->function] & ROLE_SCHEDULES))
		call--;
	if (call->anchor)
		*array_add(&drafts->awaits) =
			(struct anchored_await){ call->anchor, strand->since, ticks,
						 drafts_position(strand) };
	drafts_add_at(drafts, strand, drafts_exit_word(exit), ticks);
}

void drafts_lend(struct drafts *drafts, struct strand *outer, uint64_t ticks)
{
	drafts_add_at(drafts, outer, drafts_word(LOGICAL_LEND), ticks);
}

void drafts_take_back(struct drafts *drafts, struct strand *outer, struct strand *inner,
		      uint64_t ticks)
{
	give_number(drafts, inner);

	const struct origin *origin = origin_of(drafts, inner);

	/* A job that outlasts all who gave it stays where it ran. */
	if (!origin->ran_in && (!origin->given || strand_kind(inner) == STRAND_JOB)) {
		uint32_t anchor = anchor_calls(drafts, outer, strand_kind(inner) == STRAND_JOB);

		origin_of(drafts, inner)->ran_in = anchor;
	}
	drafts_add_at(drafts, outer, drafts_word(LOGICAL_TAKE_BACK), ticks);
}

/* A coroutine that has ended without ever awaiting is a call like any other. */
static bool put_back(struct drafts *drafts, struct strand *strand, struct strand *outer)
{
	struct strand_draft *from = &strand->draft, *into = &outer->draft;

	if (from->number || !into->words.count ||
	    (uint32_t)*array_last(&into->words) != drafts_word(LOGICAL_LEND))
		return false;
	into->words.count--;
	array_append(&into->words, from->words.items, from->words.count);
	into->epoch = from->epoch;
	into->pace = from->pace;
	if (into->words.count >= DRAFT_SEGMENT_WORDS)
		store_words(drafts, outer);
	return true;
}

void drafts_end(struct drafts *drafts, struct strand *strand, struct strand *outer, uint64_t ticks)
{
	if (outer && put_back(drafts, strand, outer))
		return;
	if (outer)
		drafts_take_back(drafts, outer, strand, ticks);
	store_words(drafts, strand);
	drafts->logical->strands.items[strand->draft.number].end = MAX(ticks, strand->start);
}
