/* How the slowest call's tree differs from the mean of typical calls. Times are in nanoseconds. */
#pragma once

#include "utils/analysis/slowest.h"

#define CONTRAST_MAX_ROWS 30u

/* A call path that accounts for a good part of the difference. */
struct contrast_row {
	uint32_t function;
	uint32_t site;
	uint32_t depth;
	uint32_t parent;  /* its row; the first row's is 0 */
	uint32_t skipped; /* frames between that and this, which merely lead here */
	bool is_last;	  /* of its parent's */
	uint64_t time;	  /* these two in the slowest call */
	uint64_t calls;
	uint64_t typical_time;
	double typical_calls;
	double own_extra; /* of the difference, the part that no row beneath it has */
};

struct contrast {
	ARRAY(struct contrast_row) rows; /* depth first, and the greatest difference first */
	uint32_t cause; /* the row whose `own_extra` best explains the difference */
};

static inline double contrast_extra(const struct contrast_row *row)
{
	return (double)row->time - (double)row->typical_time;
}

/* `slowest` has a call, and was collected with this filter. */
void contrast_collect(struct contrast *contrast, const struct slowest *slowest, struct trace *trace,
		      const struct filter *filter);
void contrast_free(struct contrast *contrast);
