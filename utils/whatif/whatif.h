/*
 * Predicts a run in which some functions are faster, by simulating the trace's threads.
 *
 *   survey.c     finds the functions that are worth trying, and the region's instances
 *   program.c    turns each thread's syncs into steps, with delays.c, and loops.c for asyncio
 *   work.c       shares out the CPU time between steps among the functions that were open
 *   awaits.c     finds which of them each await was inside
 *   simulate.c   runs the steps, with the GIL, locks and cores as resources
 *   ranking.c    tries many functions, with study.c
 *   warnings.c   finds what the model cannot see
 */
#pragma once

#include "utils/waits/waits.h"

#define WHATIF_MAX_SPEEDUPS 64
#define WHATIF_POINTS 5

/* The speed-ups of a curve, in percent. The ranking goes by WHATIF_RANKED. */
extern const unsigned whatif_points[WHATIF_POINTS];
#define WHATIF_RANKED 2

struct speedup {
	const char *pattern;
	double percent;
};

struct whatif_question {
	ARRAY(struct speedup) speedups; /* with none and no `cores`, functions are ranked */
	const char *region;		/* or NULL for the whole run */
	bool regex;
	uint32_t cores; /* for a prediction: in thousandths, or 0 for those of the recording */
	size_t top;	/* of a ranking: how many rows, or 0 for the default */
};

/* Of the whole run, or with a region, its mean latency. */
struct whatif_outcome {
	uint64_t time;
	double per_second; /* of a region */
};

struct ranked {
	uint32_t function;	     /* an index in trace->functions */
	uint64_t cpu;		     /* with what it calls */
	double gains[WHATIF_POINTS]; /* in percent */
};

struct whatif {
	struct whatif_outcome measured;
	struct whatif_outcome baseline; /* less the tracer's cost */
	struct whatif_outcome predicted;
	uint64_t tracer; /* the CPU time that was taken to be its cost */
	uint64_t region_count;
	uint32_t cores;
	ARRAY(struct ranked) ranking; /* the greatest gain first */
	string_array doubts;	      /* malloc'd sentences */
};

/* False if a pattern or the region matches nothing. */
bool whatif_answer(struct whatif *whatif, const struct waits *waits,
		   const struct whatif_question *question, struct error *error);
void whatif_free(struct whatif *whatif);

static inline bool whatif_ranks(const struct whatif_question *question)
{
	return !question->speedups.count && !question->cores;
}

static inline double whatif_gain(struct whatif_outcome baseline, struct whatif_outcome predicted)
{
	return baseline.time ? 100 * (1 - (double)predicted.time / (double)baseline.time) : 0;
}
