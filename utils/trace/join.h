/*
 * Opens data directories, and folders of them, as one trace. Functions are matched by their names
 * and places, and the clocks are aligned as clocks.h says.
 */
#pragma once

#include "utils/trace/trace.h"

struct trace_choice {
	string_array paths;   /* at least one */
	string_array offsets; /* each is HOST=TIME */
};

/*
 * NULL if a path holds nothing that can be read. A data directory in a folder that cannot be read
 * is a gap, as is lesser damage.
 */
struct trace *trace_open_all(const struct trace_choice *choice, struct error *error);

/* The same for one path. */
struct trace *trace_open(const char *path, struct error *error);
