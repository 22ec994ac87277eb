/* Adds one open trace after another to a trace of several recordings. */
#pragma once

#include "utils/trace/trace.h"

/* Starts zeroed but for `whole`, which starts with nothing but strings. */
struct absorber {
	struct trace *whole;
	struct intern function_keys; /* numbered as the whole's functions */
	struct intern site_keys;     /* likewise, less 1 */
	struct intern namespaces;
	struct intern patched_paths;
	number_array relatives; /* for each process: the numbers of its `first` and its `parent` */
	uint32_t process_base;	/* for the next recording */
	uint32_t thread_base;
};

/* Takes over what it needs of a trace that has one recording, and the whole's strings. */
void absorber_add(struct absorber *absorber, struct trace *part);

/* Once the clocks are aligned. Frees the absorber. */
void absorber_finish(struct absorber *absorber);
