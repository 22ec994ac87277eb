/* What the views of a trace have in common. */
#pragma once

#include "utils/trace/trace.h"
#include "utils/view/table.h"

/* Opens a document with the members that all have: its version, and what the trace lacks. */
void format_json_opening(struct json *json, const struct trace *trace);

/* The members that say which function it is, and those that say which thread of which process. */
void format_json_function(struct json *json, const struct trace *trace, uint32_t index);
void format_json_thread(struct json *json, const struct thread *thread);

/* "file:line", or just the file. Malloc'd, and safe for a terminal. */
char *format_location(const struct function *function);

/* Text from a trace, made safe for a terminal, between two strings of xtrace's own. */
void format_text(struct output *out, const char *before, const char *text, const char *after);

/* For a terminal, in the colour of its kind. */
void format_name(struct output *out, const struct function *function);
