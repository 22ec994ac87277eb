/* Following the dynamic loader: libraries that come and go, and calls that name their caller. */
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

/* The library that calls this has been loaded, and none of its code has run. */
void loader_on_load(void);

/*
 * A runtime that was not preloaded hides none of libc's functions. This aims the imports of every
 * loaded object at its own instead. For use inside runtime_call().
 */
void loader_bind_all(void);
