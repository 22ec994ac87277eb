/*
 * Works out what to call a closure. R's functions have no names, only variables that hold them, and
 * the variable in a call may be the caller's own, such as lapply's FUN. So this looks for the
 * variable where the function was defined. For use inside runtime_call().
 */
#pragma once

#include "libmcount/features/r/objects.h"

struct r_name {
	const char *package;	       /* "" outside any */
	char *text;		       /* malloc'd; NULL if the function is anonymous */
	const struct r_object *symbol; /* that `text` is from, or NULL */

	/* Whether every closure that is made from the same code may go by this name. */
	bool is_of_code;

	struct r_context *maker; /* the call that made the closure, if that is still running */
	char *file;		 /* malloc'd, or NULL */
	uint32_t line;
	uint64_t variant; /* tells namesakes apart, by their code */
};

/*
 * Names the function of a context. `assigned` is the first global variable that it was assigned
 * to, or NULL if that is not known.
 */
struct r_name r_name_find(struct r_context *context, const struct r_object *assigned);
void r_name_free(struct r_name *name);

/* The symbol f of a call f(), p::f() or x$f(); else NULL. Safe outside runtime_call() too. */
const struct r_object *r_name_in_call(const struct r_object *call);
