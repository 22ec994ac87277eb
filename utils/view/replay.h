/* The calls of a trace, one by one, in time order. */
#pragma once

#include "utils/trace/filter.h"
#include "utils/view/format.h"

struct replay_options {
	bool source; /* add each function's file and line */
	bool no_waits;
	bool timestamps; /* only for a trace that has `realtime` */
};

void replay_text(struct output *out, struct trace *trace, const struct filter *filter,
		 const struct replay_options *options);
void replay_json(struct output *out, struct trace *trace, const struct filter *filter,
		 const struct replay_options *options);
