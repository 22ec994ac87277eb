/*
 * Removes what differs between two runs of unchanged code. Each function gets a name that is the
 * same in every run, and a role that says whether and how its calls count.
 */
#pragma once

#include "utils/gate/comparison.h"

enum role {
	ROLE_ORDINARY,
	ROLE_TRANSPARENT, /* what it calls belongs to its caller */
	ROLE_MODULE,	  /* runs once in a process, for whoever imports it first */
	ROLE_MAIN,	  /* the main script, however it was started */
	ROLE_STRING, /* code from -c or exec(): only its callees count, as each worker runs some */
	ROLE_UNSTEADY,	 /* runs by chance, so neither it nor its callees count */
	ROLE_COLLECTION, /* like ROLE_UNSTEADY, and its caller is a matter of chance too */
	ROLE_COMPARISON, /* how often it runs depends on hashes */
	ROLE_DISPATCHER, /* runs the project's callbacks, under a caller that varies */
	ROLE_REPEATER,	 /* calls a function of the project a number of times that varies */
};

enum role normalize_role(const struct function *function);

/*
 * Finds or adds the function, under a name with no path, offset or compiler's suffix in it. If the
 * other side was made before names were corrected and has the former name, that name is used.
 */
uint32_t normalize_function(struct comparison *comparison, enum side side,
			    const struct trace *trace, const struct function *function);

struct source normalize_source(struct comparison *comparison, const struct trace *trace,
			       const struct function *function);
