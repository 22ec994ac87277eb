/* Runs a program. Threads that are ready share the cores equally. */
#pragma once

#include "utils/whatif/program.h"

struct scenario {
	const double *factors; /* by mask: the share of its time that is left */
	double cores;
	bool keeps_cost; /* the tracer's */
	bool runs_all;	 /* else it stops when the run has ended */
};

struct simulation;

struct simulation *simulation_new(const struct program *program);
void simulation_free(struct simulation *simulation);

/* False if it got stuck, which an exact trace does not. Times are then too short. */
bool simulation_run(struct simulation *simulation, const struct scenario *scenario);

/* When a mark was passed in the last run, in nanoseconds. */
double simulation_time_of(const struct simulation *simulation, uint32_t mark);
