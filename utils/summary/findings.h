/*
 * What the searches for findings share. For this folder alone.
 *
 * One cause gives one finding. The searches run in the order of enum finding_kind, and each marks
 * the nodes that it has explained, so that the later ones pass over them.
 */
#pragma once

#include "utils/summary/outline.h"

#define FINDINGS_MS UINT64_C(1000000)

enum node_mark {
	NODE_IN_IMPORT = 1, /* an import is among its callers */
	NODE_EXPLAINED = 2,
};

struct search {
	struct summary *summary;
	struct paths *paths;
	const struct filter *filter;
	const string_array *words;
	uint8_t *marks; /* by node */
	uint64_t work;	/* the outline's */
	struct trace *trace;
};

void findings_collect(struct summary *summary, struct trace *trace, const struct filter *filter,
		      const string_array *words);

/* The searches that have a file of their own. */
void repeats_search(struct search *search);
void slow_calls_search_stalls(struct search *search);
void brief_blocks_search(struct search *search);
void slow_calls_search_outliers(struct search *search);
void straggler_search(struct search *search);
void leaks_search(struct search *search); /* it also fills in the summary's holders */

/* Adds a finding, which stays in place until the next. Its nodes may be TREE_ROOT. */
struct finding *findings_add(struct search *search, enum finding_kind kind, uint32_t node,
			     uint32_t cause, uint64_t time, uint64_t count);

/* Adds to its text. */
void findings_say(struct finding *finding, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Gives it a command: "xtrace NAME", the user's options, and the words up to NULL. */
void findings_suggest(struct search *search, struct finding *finding, const char *name, ...)
	__attribute__((sentinel));

/* These return strings of the summary's: for a finding's text, and for its command. */
const char *findings_quote(struct search *search, const char *text);
const char *findings_name(struct search *search, uint32_t node);
const char *findings_time(struct search *search, uint64_t time, uint64_t tracer);
const char *findings_pattern(struct search *search, uint32_t node);

/* The node or its nearest caller that is a function of the project, or else TREE_ROOT. */
uint32_t findings_own_caller(const struct paths *paths, uint32_t node);
