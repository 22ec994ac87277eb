/* Follows the dynamic loader: libraries that come and go, and calls that depend on their caller. */
#pragma once

#include <stdint.h>

/* In the order of the wrappers in arch/, which call loader_before_call(). */
enum loader_call {
	LOADER_DLOPEN,
	LOADER_DLMOPEN,
	LOADER_DLSYM,
	LOADER_DLVSYM,
	LOADER_CALLS
};

void *loader_before_call(uintptr_t *return_slot, enum loader_call call);

/* Called by each new library, as __gmon_start__, before any of the library's own code has run. */
void loader_on_load(void);

/*
 * A runtime that was not preloaded overrides none of libc's functions. This binds the imports of
 * every loaded object to the runtime's wrappers instead, and tells the features of the objects.
 * For use inside runtime_call().
 */
void loader_bind_all(void);
