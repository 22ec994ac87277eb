/*
 * The handles of closures. A closure has no room for one, so they are in two tables: by the
 * closure's address, and by that of its code, for the local and anonymous functions that R makes
 * anew at each call of their maker.
 *
 * The collector gives a freed object's address to another, and tells nobody. So an object gets
 * `is_seen` as it goes into a table, and an entry counts only while its object has that bit.
 */
#pragma once

#include "libmcount/core/handle.h"
#include "libmcount/features/r/objects.h"
#include "libmcount/os/address_map.h"

/* Until its first call, a closure may have its global variable's symbol in place of a handle. */
extern struct address_map r_by_closure __attribute__((visibility("hidden")));
extern struct address_map r_by_code __attribute__((visibility("hidden")));

/* The key of a closure's code in `r_by_code`, or 0 if it has none yet. */
ALWAYS_INLINE uintptr_t r_code_key(const struct r_object *closure)
{
	const struct r_object *parameters = closure->closure.parameters;
	const struct r_object *body = closure->closure.body;
	bool is_seen = r_is_own_code(body) ? body->is_seen && (parameters->is_seen ||
							       parameters->type == R_NULL)
					   : parameters->is_seen;

	return is_seen ? (uintptr_t)body + (uintptr_t)parameters * 0x9e3779b97f4a7c15u : 0;
}

/* The handle if it is in a table, or else a value for which handle_is_current() is false. */
ALWAYS_INLINE handle_t r_closure_guess(const struct r_object *closure)
{
	if (likely(closure->is_seen))
		return address_map_get(&r_by_closure, (uintptr_t)closure);

	uintptr_t key = r_code_key(closure);

	return key ? address_map_get(&r_by_code, key) : 0;
}

/* The current handle of a context's closure, which is named if it is new. 0 if that fails. */
handle_t r_closure_handle(struct r_context *context);

/* Notes that a closure is being assigned to a global variable. */
void r_closure_assigned(struct r_object *closure, const struct r_object *symbol);
