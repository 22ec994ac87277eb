/* What a first walk finds: where the time goes, a region's instances, and tight loops. */
#pragma once

#include "utils/whatif/program.h"

/* With what it calls. */
struct survey_weight {
	uint64_t cpu;
	uint64_t on_path; /* the critical one */
	uint64_t awaited;
	uint64_t in_own; /* of its CPU time, that in functions that are not standard */
	uint64_t open;
	bool is_called_by_project;
	bool is_outside_imports; /* it has been called while no library's module was running */
};

struct instance {
	struct moment begin;
	struct moment end;
};

/* A long stretch in which a thread made no calls, or the same few over and over. */
struct tight_loop {
	struct hold when;
	uint64_t cpu;
	uint32_t function;
	bool polls; /* it keeps asking whether something is ready, or what time it is */
};

struct survey {
	/* By reason: the time of the waits on the critical path that no traced thread ended. */
	uint64_t unexplained[WAIT_REASONS];
	struct survey_weight *weights; /* by function */
	ARRAY(struct instance) instances;
	ARRAY(struct tight_loop) loops;
	moment_array long_ends; /* of long calls */
};

/* `is_region` is by function, or NULL. */
void survey_make(struct survey *survey, const struct waits *waits, const bool *is_region);
void survey_free(struct survey *survey);
