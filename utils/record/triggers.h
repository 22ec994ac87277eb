/*
 * --keep-slow and --snapshot-on. The recorder sees to these as it drains the rings, so they cost
 * the program nothing. watcher.h follows each thread's calls, verdicts.h decides which are dropped,
 * and sieve.h drops them. This has what all threads share.
 */
#pragma once

#include "utils/record/catalog.h"
#include "utils/record/header.h"

/* Each has a bit in a function's marks. */
#define TRIGGERS_MAX 32

enum trigger_kind {
	TRIGGER_KEEP_SLOW,
	TRIGGER_SNAPSHOT_SLOW,
	TRIGGER_SNAPSHOT_RAISE,
	TRIGGER_KINDS
};

struct trigger {
	enum trigger_kind kind;
	const char *given;
	char *pattern;
	uint64_t time; /* in nanoseconds, like `longest` */

	/* Of the calls that have ended. */
	uint64_t calls;
	uint64_t hits;
	uint64_t longest;
	bool can_raise; /* not all were regions */

	bool has_dropped;
};

typedef ARRAY(struct trigger) trigger_array;

/* Reads the options. Either way, free the list. */
bool trigger_list_parse(trigger_array *list, const struct record_options *options,
			struct error *error);
void trigger_list_free(trigger_array *list);

const char *trigger_option(const struct trigger *trigger);

struct triggers {
	trigger_array list;
	unsigned marks[TRIGGER_KINDS]; /* of each kind's triggers */
	struct pattern patterns[TRIGGERS_MAX];
	struct catalog *catalog;
	struct header *header;
	struct control *control;

	/* In ticks: every thread's events from before this have been watched. */
	uint64_t horizon;

	char *cause; /* why a snapshot is due, or NULL. Whoever takes that frees this */

	size_t held;		/* bytes of all sieves' words and runs */
	uint64_t forced;	/* calls that were kept only because those grew too large */
	bool lacks_runs;	/* see LOG_LACKS_RUNS */
	number_array stand_ins; /* by function: an id, or 0 */
	struct ticket *tickets; /* see verdicts.c */
};

/* Set `list` and the pointers first. Gives the catalog its patterns. */
void triggers_begin(struct triggers *triggers, bool is_regex);

/* Frees all but `list`. */
void triggers_end(struct triggers *triggers);

static inline const struct catalog_function *triggers_function(const struct triggers *triggers,
							       uint32_t index)
{
	return &triggers->catalog->functions.items[index];
}

/* The ticks that a call must outlast to be kept. For a function that --keep-slow matches. */
uint64_t triggers_keep_limit(const struct triggers *triggers, uint32_t function);

/* A call that has ended, or that has gone on for long. */
struct trigger_call {
	uint32_t function;
	int32_t tid;
	uint64_t ticks;
	enum event_kind exit; /* EVENT_ABANDON if it has not been seen to end */
	bool has_fired;	      /* it has had a snapshot for its length already */
};

/* Counts a call that has ended, and sets `cause` if it calls for a snapshot. */
void triggers_take_call(struct triggers *triggers, const struct trigger_call *call);

/* For one that goes on. Returns whether it calls for a snapshot, and then sets `cause`. */
bool triggers_take_overdue(struct triggers *triggers, const struct trigger_call *call);

/* The id that a dropped call of this function gets. The first time, the header is told of it. */
uint32_t triggers_stand_in(struct triggers *triggers, uint32_t function);

void triggers_note_lacking_runs(struct triggers *triggers);
