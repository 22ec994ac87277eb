/* What is the same in every honest run of a program: a function's name, and which calls count. */
#pragma once

#include "utils/gate/comparison.h"

enum role {
	ROLE_ORDINARY,
	ROLE_TRANSPARENT, /* what it calls belongs to its caller */
	ROLE_MODULE,	  /* runs once in a process, for whoever imports it first */
	ROLE_MAIN,	  /* the main script, however it was started */
	ROLE_STRING, /* code from -c or exec(): only its callees count, as each worker runs some */
	ROLE_UNSTEADY,	 /* whether it runs is chance, so neither it nor its callees count */
	ROLE_COLLECTION, /* the same, and so is where it runs */
	ROLE_COMPARISON, /* how often it runs depends on hashes */
	ROLE_DISPATCHER, /* runs the project's functions for whoever happens to be there */
	ROLE_REPEATER,	 /* calls a function of the project as often as scheduling has it */
};

enum role steady_role(const struct function *function);

/*
 * Finds or adds the function, under a name with no path, offset or compiler's suffix in it. That is
 * its former name if the other side, from before names were corrected, has that.
 */
uint32_t steady_function(struct comparison *comparison, enum side side, const struct trace *trace,
			 const struct function *function);

struct source steady_source(struct comparison *comparison, const struct trace *trace,
			    const struct function *function);
