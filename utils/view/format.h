/* What the views of a trace have in common. */
#pragma once

#include "utils/base/output.h"
#include "utils/trace/trace.h"

enum view_format {
	VIEW_TEXT,
	VIEW_JSON,
	VIEW_CSV
};

/* `"key": "value"`, after `before`. */
void format_json_string(struct output *out, const char *before, const char *key, const char *value);

/* The members that every JSON document starts with: its version, and what the trace lacks. */
void format_json_opening(struct output *out, const struct trace *trace);

/* "file:line", or just the file. Malloc'd, and safe for a terminal. */
char *format_location(const struct function *function);

/* The members that say which function it is, after `before`. */
void format_json_function(struct output *out, const char *before, const struct trace *trace,
			  uint32_t index);

/* For a terminal, in the colour of its kind. */
void format_name(struct output *out, const struct function *function);

/* The members that say which thread this is, and of which process, each after a comma. */
void format_json_thread(struct output *out, const struct thread *thread);
