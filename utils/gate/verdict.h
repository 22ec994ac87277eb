/* What a check found. Its functions are those of a comparison, which must outlive it. */
#pragma once

#include "utils/gate/call_sites.h"

enum failed_rule {
	FAILED_COMMAND,
	FAILED_FORBID,
	FAILED_BUDGET,
	FAILED_BYTES,
	FAILED_CALLS,
	FAILED_EXACT,
	FAILED_TIME,
};

/* Counts are of calls or of bytes, or for a time rule, median nanoseconds. */
struct failure {
	enum failed_rule rule;
	char *message;
	const char *ending; /* the part of that after the counts, from "; ", or NULL */
	uint32_t function;  /* these two may be NO_FUNCTION */
	uint32_t caller;
	struct source source;
	struct source caller_source;
	struct blamed_lines lines;
	const char *under; /* the function that a budget is under, or NULL */
	uint64_t before;   /* if the rule is from FAILED_CALLS on */
	uint64_t after;
	uint64_t limit;
	struct call_path path;
	bool is_consequence; /* a function on its path fails too */

	/* The rest is for FAILED_CALLS. The failure owns `consequences` and `upgrade`. */
	number_array
		consequences; /* other edges that have risen because of it, the gravest first */
	uint64_t weight;      /* of all that it adds, in calls */
	const char *external; /* the kind of the calls it adds that leave the process, or NULL */
	uint64_t external_calls;
	const char
		*test; /* in which it weighs too much, if it does not in the whole run; or NULL */
	char *upgrade; /* see upgrades_describe() */
};

/* Starts zeroed. */
struct verdict {
	ARRAY(struct failure) failures;
	ARRAY(char *) notes;
	ARRAY(char *) hints; /* what follows each note, such as "; did you mean 'a'?", or "" */
	const char *updated; /* the baseline that was written, or NULL */
};

extern const char *const failed_rule_names[];

/* A failure with the functions, sources and path of the edge at this index. */
struct failure verdict_blame(const struct comparison *comparison, uint32_t index);

/* Adds the failure, whose message is its function, the source and `rest`. Frees `rest`. */
void verdict_add(struct verdict *verdict, const struct comparison *comparison,
		 struct failure failure, char *rest);

/*
 * Adds a failure of the edge at this index, which has its rule and counts. Those are of all the
 * calls of its function if `is_spread`. The message ends with `ending`.
 */
void verdict_fail_edge(struct verdict *verdict, const struct comparison *comparison, uint32_t index,
		       struct failure failure, bool is_spread, const char *ending);

/* These take their text as printf() does. */
#define verdict_fail(verdict, comparison, failure, ...)                                            \
	verdict_add((verdict), (comparison), (failure), memory_format(__VA_ARGS__))
#define verdict_note(verdict, ...) verdict_add_note((verdict), memory_format(__VA_ARGS__), "")

/* Takes over the malloc'd note. */
void verdict_add_note(struct verdict *verdict, char *note, const char *hint);

/* " by NAME (FILE:LINE) at FILE:LINE", with as much as the failure has. Malloc'd. */
char *verdict_name_caller(const struct comparison *comparison, const struct failure *failure);

/* By rule, and then those that leave the process, the heaviest, causes and the largest first. */
void verdict_sort(struct verdict *verdict, const struct comparison *comparison);
void verdict_free(struct verdict *verdict);
