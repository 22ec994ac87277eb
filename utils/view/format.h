/* What the views of a trace have in common. */
#pragma once

#include "utils/analysis/sampled.h"
#include "utils/analysis/times.h"
#include "utils/view/table.h"

#define FORMAT_JSON_VERSION 1

/* Opens a document with its version, what the trace lacks, and whether times are estimated. */
void format_json_opening(struct json *json, const struct trace *trace);

/* The members that say which function it is, and those that say which thread of which process. */
void format_json_function(struct json *json, const struct trace *trace, uint32_t index);
void format_json_thread(struct json *json, const struct thread *thread);

/* The members call_file and call_line, for a site other than 0. */
void format_json_site(struct json *json, const struct trace *trace, uint32_t site);

/* A line of xtrace's own above or below a table. Only people are shown it. */
void format_note(struct table *table, const char *note);

/* Those that go above the tables, and the one that goes below if they have a rough figure. */
void format_times_notes(struct table *table, const struct times *times);
void format_times_legend(struct table *table, const struct times *times);

/* For the `after` of a total: on a terminal, the mark of one that has inherited time. */
static inline const char *format_inherited_mark(const struct table *table, uint64_t inherited)
{
	return inherited && table->fit && !table->is_heading ? TIMES_INHERITED : NULL;
}

/* For the `shown` of a count of calls. */
static inline const char *format_sampled_mark(bool is_sampled)
{
	return is_sampled ? SAMPLED_MARK : NULL;
}

/* Two columns of a tree's lines: a node's own or an ancestor's, and whether a sibling follows. */
const char *format_branch(const struct output *out, bool is_own, bool goes_on);

/* "file:line", or just the file. Malloc'd, and safe for a terminal. */
char *format_location(const struct function *function);

/* Text from a trace, made safe for a terminal, between two strings of xtrace's own. */
void format_text(struct output *out, const char *before, const char *text, const char *after);

/* For a terminal, in the colour of its kind. */
void format_name(struct output *out, const struct function *function);

/*
 * The arguments that the reader holds: for a terminal, and as the member "args" if there are any.
 */
void format_arguments(struct output *out, const struct value_reader *reader);
void format_json_arguments(struct json *json, const struct value_reader *reader);

/* The members "name" and "public_name". */
void format_json_name(struct json *json, const struct function *function);

/* Writes " (rank 3 on node1)" or the like, if the thread's process has a place. */
void format_place(struct output *out, const struct thread *thread);
