/*
 * A thunk calls the hook and then jumps to a function. It serves a function whose entry cannot be
 * patched, or has other callers too: only the pointer whose calls we want is aimed at the thunk.
 */
#pragma once

#include "libmcount/code/modules.h"

/* Thunks are made in batches, so that no page is writable and executable at once. */
struct thunks {
	char *area;
	size_t size;
	size_t used;
};

/* These return 0 or -errno. */
long thunks_begin(struct thunks *thunks, size_t count);
long thunks_finish(const struct thunks *thunks);

void thunks_add(struct thunks *thunks, const struct module *module, uintptr_t function);

/* The address of a thunk, which is also what the hook is given. */
uintptr_t thunks_at(const struct thunks *thunks, size_t index);
