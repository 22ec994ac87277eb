/*
 * The source files that a trace names. A trace can name any file and line, so only files of source
 * code are read, and a function has a definition only if its line plainly defines that function.
 */
#pragma once

#include "utils/trace/trace.h"

struct source_file {
	const char *problem; /* why there is no text, as in "is too large"; or NULL */
	char *text; /* UTF-8 if it can be, without a BOM, and with \n at the ends of lines */
	size_t size;
	number_array lines; /* where each starts */
	bool is_python;
	bool is_r;
	bool is_newer; /* it has changed since recording began */
};

/* Starts zeroed. It owns the files. */
struct sources {
	struct intern paths;
	ARRAY(struct source_file *) files; /* numbered as the paths */
	uint64_t bytes_read;
};

/* Reads each file only once. A file that has a problem has no lines. */
const struct source_file *sources_open(struct sources *sources, const struct trace *trace,
				       const char *name);
void sources_free(struct sources *sources);

/* A line without its end, malloc'd. The first is 1. NULL if the file has no such line. */
char *source_line(const struct source_file *file, uint32_t number);

/*
 * The size of a function's definition, in whole lines from the start of its own, but at most `most`
 * bytes. 0 if it is not there, and for the body of a module or a class.
 */
size_t source_definition(const struct source_file *file, const struct function *function,
			 size_t most);

/* Whether the function is the body of a class that its line defines. */
bool source_defines_class(const struct source_file *file, const struct function *function);
