/* One question in the course of being answered. For whatif.c and ranking.c. */
#pragma once

#include "utils/whatif/simulate.h"
#include "utils/whatif/survey.h"
#include "utils/whatif/whatif.h"

struct study {
	struct whatif *whatif;
	const struct waits *waits;
	struct survey survey;
	struct program program;
	struct simulation *simulation;
	number_array marks; /* of the region's instances, two for each */
	double *factors;
	double scale; /* from the model's times to those that are given out */
	bool got_stuck;
};

/* These make and free `simulation` and `factors`. A copy with its own can run on another thread. */
void study_begin(struct study *study);
void study_end(struct study *study);

/* From the simulation that has just run, or else from the trace. */
struct whatif_outcome study_outcome(const struct study *study, bool is_measured);

/* `percents` is by bit, or NULL. */
struct whatif_outcome study_simulate(struct study *study, const double *percents, uint32_t cores,
				     bool keeps_cost);

/* Before the program is built: lists the functions to try, and gives each a bit. */
void ranking_choose(struct study *study, uint64_t *bits);

/* Once there is a baseline. */
void ranking_make(struct study *study, const uint64_t *bits, size_t top);
