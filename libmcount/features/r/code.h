/* Compares the code of closures. */
#pragma once

#include "libmcount/features/r/objects.h"

/* A checksum of the parameters and the body, which is the same once they are compiled. */
uint64_t r_code_digest(const struct r_object *closure);

/*
 * Whether a local variable besides `symbol` has, or may get, another closure with the same code.
 * R's compiler makes one object of the equal definitions in a function, and a loop may give one
 * definition several names. `maker` is the call that made the closure, or NULL if that has ended.
 */
bool r_code_is_shared(const struct r_object *closure, const struct r_object *symbol,
		      const struct r_context *maker);
