/* A name for one call in one trace, which xtrace slowest prints and --call takes. */
#pragma once

#include "utils/trace/trace.h"

struct call_id {
	uint32_t thread; /* an index in trace->threads: the one that ran it */
	uint32_t function;
	uint64_t start;
	uint32_t
		twin; /* how many calls with all of the above come first, as with a sampled clock */
};

struct call_id_text {
	char text[48];
};

struct call_id_text call_id_format(const struct trace *trace, struct call_id id);

/* False unless the text was made for this trace. */
bool call_id_parse(const struct trace *trace, const char *text, struct call_id *id);
