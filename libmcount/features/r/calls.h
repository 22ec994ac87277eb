/*
 * The hooks that record calls of R's closures. R begins a context for each call, interpreted or
 * compiled, and ends it once the function's on.exit() code has run. An error or a restart leaves
 * contexts by a longjmp, to the one that R has just made the innermost.
 *
 * To the core, an R call is a FRAME_CYG: it has a place on the machine's stack, and a hook at each
 * end. Each hook here takes the place of one function, and calls the one in `r_originals`.
 */
#pragma once

#include "libmcount/features/r/objects.h"

/* One of libc's longjmps, with and without the runtime's wrapper. */
struct r_jump {
	void (*wrapped)(void *buffer, int value);
	void (*direct)(void *buffer, int value);
};

struct r_originals {
	void (*begin_context)(struct r_context *context, int flags, struct r_object *call,
			      struct r_object *environment, struct r_object *caller,
			      struct r_object *arguments, struct r_object *function);
	void (*end_context)(struct r_context *context);
	void (*assign)(struct r_object *symbol, struct r_object *value,
		       struct r_object *environment);
	struct r_jump jump;
	struct r_jump checked_jump;
	void (*start_up)(void);
};

extern struct r_originals r_originals __attribute__((visibility("hidden")));

void r_on_begin_context(struct r_context *context, int flags, struct r_object *call,
			struct r_object *environment, struct r_object *caller,
			struct r_object *arguments, struct r_object *function);
void r_on_end_context(struct r_context *context);
void r_on_assign(struct r_object *symbol, struct r_object *value, struct r_object *environment);
void r_on_jump(void *buffer, int value);
void r_on_checked_jump(void *buffer, int value);
void r_on_start_up(void);
