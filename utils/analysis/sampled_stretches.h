/* Which frame was innermost in each thread when samples were taken. For sampled*.c alone. */
#pragma once

#include "utils/analysis/sampled.h"

/* The time between two of a thread's events, if its process was sampled then. */
struct sampled_stretch {
	uint64_t duration;
	uint32_t thread; /* an index in trace->threads */
	uint32_t path;	 /* the node of its open frames, of which there is at least one */
	size_t first;	 /* the samples of all the process's threads */
	size_t end;
};

typedef ARRAY(struct sampled_stretch) sampled_stretch_array;

/* Walks the trace. Adds the stretches' call paths, and no others, to `paths`. Free the items. */
sampled_stretch_array sampled_stretches_find(const struct sampled *sampled, struct trace *trace,
					     const struct filter *filter, struct tree *paths,
					     bool is_by_site);
