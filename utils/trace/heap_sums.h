/* The bytes that record --memory charges to a frame, a row or a call path. */
#pragma once

#include <stdint.h>

#include "utils/base/array.h"

/* The last three are parts of the first. */
struct heap_sums {
	uint64_t allocated;
	uint64_t retained; /* still live when the program's own code ended */
	uint64_t at_peak;  /* live at the high-water mark */
	uint64_t sampled;  /* estimated from samples of small blocks */
};

struct heap_counts {
	struct heap_sums total; /* with all that it calls */
	struct heap_sums self;
	size_t last_kept; /* see walk_keep_retained() */
};

/* A retained block, in a list of those that one frame has allocated. */
struct heap_kept {
	uint64_t time;
	uint64_t bytes;
	size_t previous; /* 1 more than its index, or 0 */
};

typedef ARRAY(struct heap_kept) heap_kept_array;

/* What a tree is measured in. */
enum weight {
	WEIGHT_TIME,
	WEIGHT_ALLOCATED,
	WEIGHT_RETAINED,
	WEIGHT_AT_PEAK,
	WEIGHTS
};

static inline void heap_sums_add(struct heap_sums *into, const struct heap_sums *from)
{
	into->allocated += from->allocated;
	into->retained += from->retained;
	into->at_peak += from->at_peak;
	into->sampled += from->sampled;
}

static inline struct heap_sums heap_sums_without(const struct heap_sums *whole,
						 const struct heap_sums *part)
{
	return (struct heap_sums){ whole->allocated - part->allocated,
				   whole->retained - part->retained, whole->at_peak - part->at_peak,
				   whole->sampled - part->sampled };
}

static inline uint64_t heap_sums_weigh(const struct heap_sums *sums, enum weight weight)
{
	return weight == WEIGHT_RETAINED  ? sums->retained
	       : weight == WEIGHT_AT_PEAK ? sums->at_peak
					  : sums->allocated;
}
