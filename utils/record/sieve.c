#include "utils/record/sieve.h"

#include "utils/format/chunk.h"

/* One call of sieve_give(). */
struct giving {
	struct sieve *sieve;
	struct sieve_cursor *cursor;
	uint64_t *at;
	uint64_t *room; /* no more words may be given than have been taken */
};

struct sieve *sieve_new(struct triggers *triggers, const struct thread_identity *thread)
{
	struct sieve *sieve = memory_zeroed(1, sizeof(*sieve));

	sieve->triggers = triggers;
	sieve->process = thread->process;
	sieve->watcher = watcher_new(triggers, thread->process, thread->tid, &sieve->runs);
	return sieve;
}

void sieve_free(struct sieve *sieve)
{
	if (!sieve)
		return;
	watcher_end(sieve->watcher, 0);
	watcher_free(sieve->watcher);
	for (size_t i = sieve->cursor.run; i < sieve->runs.count; i++)
		subject_release(sieve->runs.items[i].subject);
	sieve->triggers->held -= sieve->held;
	free(sieve->runs.items);
	free(sieve->words.items);
	free(sieve);
}

static void set_held(struct sieve *sieve, uint64_t ready)
{
	size_t held = (sieve->end - ready) * sizeof(uint64_t) +
		      (sieve->runs.count - sieve->judged) *
			      (sizeof(struct subject_run) + sizeof(struct subject));

	sieve->triggers->held += held - sieve->held;
	sieve->held = held;
}

bool sieve_read(struct sieve *sieve, const struct ring_reader *ring, size_t count,
		uint64_t *scratch)
{
	if (!ring_reader_read(ring, sieve->end, scratch, count))
		return false;
	if (sieve_drops(sieve))
		array_append(&sieve->words, scratch, count);
	sieve->end += count;
	watcher_take(sieve->watcher, scratch, count);
	return true;
}

uint64_t sieve_ready(struct sieve *sieve)
{
	struct triggers *triggers = sieve->triggers;

	if (!sieve_drops(sieve))
		return sieve->end;
	while (sieve->judged < sieve->runs.count) {
		const struct subject_run *run = &sieve->runs.items[sieve->judged];

		if (verdicts_find(triggers, run->subject)) {
			sieve->judged++;
			continue;
		}
		set_held(sieve, run->position);

		/* A thread that holds less than a chunk's words is not the cause. */
		if (triggers->held <= SIEVE_MAX_HELD ||
		    sieve->held < CHUNK_EVENTS * sizeof(uint64_t))
			return run->position;
		verdicts_force(triggers, run->subject);
	}
	set_held(sieve, sieve->end);
	return watcher_position(sieve->watcher);
}

static bool is_dropping(const struct sieve_cursor *cursor)
{
	return cursor->nesting && cursor->frames[cursor->nesting - 1].is_dropped;
}

/* The costs so far come first, so that the interval before the word pays for them. */
static void give_timed(struct giving *giving, uint64_t word)
{
	giving->at = unstored_write(&giving->cursor->unstored, giving->at, giving->room - 1, word);
	*giving->at++ = word;
}

static void begin_frame(struct giving *giving, const struct subject_run *dropped, uint64_t word)
{
	struct sieve_cursor *cursor = giving->cursor;
	struct triggers *triggers = giving->sieve->triggers;

	cursor->frames[cursor->nesting++] =
		(struct sieve_frame){ cursor->depth, dropped, dropped && dropped->is_of_callee };
	if (dropped)
		word = event_make(event_kind(word),
				  triggers_stand_in(triggers, dropped->subject->function),
				  event_clock(word));
	if (dropped && dropped->subject->splits_runs)
		triggers_note_lacking_runs(triggers);
	give_timed(giving, word);
}

static void take_entry(struct giving *giving, uint64_t word)
{
	struct sieve *sieve = giving->sieve;
	struct sieve_cursor *cursor = giving->cursor;
	const struct subject_run *dropped = NULL;
	size_t first = cursor->run;

	for (const struct subject_run *run;
	     cursor->run < sieve->runs.count &&
	     (run = &sieve->runs.items[cursor->run])->position == cursor->position;
	     cursor->run++)
		if (!dropped && verdicts_find(sieve->triggers, run->subject) == VERDICT_DROP)
			dropped = run;
	cursor->depth++;

	/* A dropped frame leaves room for one that has to stay inside it. */
	bool begins = dropped ? (!is_dropping(cursor) || dropped->stands_apart) &&
					cursor->nesting + 2 <= SIEVE_MAX_NESTING
			      : cursor->run > first && is_dropping(cursor);

	if (begins)
		begin_frame(giving, dropped, word);
	else if (!is_dropping(cursor))
		*giving->at++ = word;
	else if (event_kind(word) != EVENT_INHERIT)
		unstored_add(&cursor->unstored,
			     catalog_cost(sieve->triggers->catalog, sieve->process, word), 1);
}

static void take_exit(struct giving *giving, uint64_t word)
{
	struct sieve_cursor *cursor = giving->cursor;

	if (cursor->nesting && cursor->frames[cursor->nesting - 1].depth == cursor->depth)
		give_timed(giving, cursor->frames[--cursor->nesting].is_of_callee
					   ? event_make(EVENT_SUSPEND, 0, event_clock(word))
					   : word);
	else if (!is_dropping(cursor))
		*giving->at++ = word;
	else if (event_kind(word) == EVENT_RAISE)
		unstored_add(&cursor->unstored, COST_RAISE, 1);
	cursor->depth -= cursor->depth > 0;
}

/* For a word in a dropped frame that is no entry or exit. */
static bool outlives_frame(struct sieve_cursor *cursor, uint64_t word)
{
	bool follows_stand_in = cursor->frames[cursor->nesting - 1].depth == cursor->depth;
	uint32_t type = event_note_type(word);

	switch (event_kind(word)) {
	case EVENT_NOTE:
		cursor->keeps_note = type == NOTE_COROUTINE
					     ? follows_stand_in
					     : note_is_link(type) || type == NOTE_LANE ||
						       type == NOTE_THREAD_NAME;
		return cursor->keeps_note;
	case EVENT_DATA:
		return cursor->keeps_note;
	case EVENT_TASK:
		return follows_stand_in;
	default:
		return event_kind(word) != EVENT_OVERHEAD;
	}
}

static void take_other(struct giving *giving, uint64_t word)
{
	if (is_dropping(giving->cursor) && !outlives_frame(giving->cursor, word))
		unstored_add_word(&giving->cursor->unstored, word);
	else if (event_kind(word) == EVENT_SYNC)
		give_timed(giving, word);
	else
		*giving->at++ = word;
}

size_t sieve_give(struct sieve *sieve, struct sieve_cursor *cursor, uint32_t span, uint64_t *events)
{
	const uint64_t *word =
		sieve->words.items + sieve->words.count - (sieve->end - cursor->position);
	struct giving giving = { sieve, cursor, events, events };
	uint64_t start = cursor->position;
	struct {
		uint64_t position;
		size_t run;
		uint32_t depth;
		uint64_t *at;
	} outside = { .position = start };

	for (; cursor->position < start + span; cursor->position++, word++) {
		giving.room++;
		if (event_opens(*word) && !cursor->nesting)
			outside = (__typeof__(outside)){ cursor->position, cursor->run,
							 cursor->depth, giving.at };
		if (event_opens(*word))
			take_entry(&giving, *word);
		else if (event_closes(*word))
			take_exit(&giving, *word);
		else
			take_other(&giving, *word);
	}
	if (!cursor->nesting || span < CHUNK_EVENTS || outside.position == start)
		return (size_t)(giving.at - events);
	*cursor = (struct sieve_cursor){ .position = outside.position,
					 .run = outside.run,
					 .depth = outside.depth };
	return (size_t)(outside.at - events);
}

/* Takes the first items off an array once they are half of it, and gives back unused memory. */
#define forget_first(array, used)                                                                  \
	({                                                                                         \
		size_t gone = (used) >= (array)->count / 2 ? (used) : 0;                           \
		if (gone) {                                                                        \
			(array)->count -= gone;                                                    \
			memmove((array)->items, (array)->items + gone,                             \
				(array)->count * array_item_size(array));                          \
		}                                                                                  \
		if ((array)->capacity > RING_EVENTS && (array)->count < (array)->capacity / 8)     \
			(array)->items = memory_resize((array)->items, (array)->capacity /= 4,     \
						       array_item_size(array));                    \
		gone;                                                                              \
	})

void sieve_commit(struct sieve *sieve, const struct sieve_cursor *cursor)
{
	for (size_t i = sieve->cursor.run; i < cursor->run; i++)
		subject_release(sieve->runs.items[i].subject);
	sieve->cursor = *cursor;

	size_t runs = forget_first(&sieve->runs, cursor->run);

	sieve->cursor.run -= runs;
	sieve->judged -= runs;
	forget_first(&sieve->words, sieve->words.count - (sieve->end - cursor->position));
}
