/* The filters that every reading command takes. A zeroed one lets everything through. */
#pragma once

#include "utils/format/pattern.h"
#include "utils/trace/trace.h"

struct time_range {
	uint64_t from;
	uint64_t to;
	bool has_to;
};

struct filter {
	string_array only;
	string_array exclude;
	string_array hide;
	string_array targets; /* -C */
	string_array files;   /* -L */
	bool regex;
	uint64_t depth;
	uint64_t threshold;
	struct time_range range;
	uint64_t skips_to; /* ticks, up to the range's start, before which nothing need be read; or
			      0 */
	actor_pattern_array tids;
	actor_pattern_array pids;
	const char *during; /* a region's name */
	const char *call;   /* see call_id.h */
	bool awaits;	    /* see logical.h */
	bool own_code;
	bool all_frames;
	bool is_net; /* durations have the tracer's cost taken off */
};

/* False if a pattern is not valid. */
bool filter_check(const struct filter *filter, struct error *error);

/*
 * Call this before a walk. It sets `awaits` if the call that is asked for may need it. False if the
 * trace has no such region or call, or its logical tree cannot be had.
 */
bool filter_prepare(struct filter *filter, struct trace *trace, struct error *error);

bool filter_wants_thread(const struct filter *filter, const struct thread *thread);

/* Marks that readers alone have. */
enum {
	FILTER_HARNESS = 32,
	FILTER_STANDARD = 64,	  /* it is the harness's if the harness calls it */
	FILTER_TRANSPARENT = 128, /* what it calls counts as called by its caller */
};

/* Each function's FILTER_ and enum select_mark bits, malloc'd. Call filter_check() first. */
uint8_t *filter_mark_functions(const struct filter *filter, const struct trace *trace);

/* Whether each function matches -C, malloc'd. NULL if there is no such pattern. */
bool *filter_find_targets(const struct filter *filter, const struct trace *trace);

/*
 * Sets `found` for the functions with exactly this name, or else for those that it matches, if any.
 */
bool filter_find_functions(const struct trace *trace, const char *wanted, bool is_regex,
			   bool *found);

/* Calls `warn` with a message for each pattern and id that matches nothing. */
void filter_find_unused(const struct filter *filter, const struct trace *trace,
			void (*warn)(const char *format, ...));
