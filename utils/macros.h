/* Macros that both the runtime and the commands use. */
#pragma once

#include <stdlib.h>

/* Follows a parameter that is there only because the function must have a given type. */
#define UNUSED __attribute__((unused))

#define COUNT_OF(fixed_array) (sizeof(fixed_array) / sizeof((fixed_array)[0]))

/*
 * Marks a local variable that `release` is called on, by its address, when it goes out of scope.
 * Give such a variable its value where it is declared, and declare no other along with it.
 * It may exist only to be released, which clang would warn about without `unused`.
 */
#define AUTO(release) __attribute__((cleanup(release), unused))

/* The same for a malloc'd pointer, and for an ARRAY, whose first member is one. */
#define AUTO_FREE AUTO(memory_free_at)

static inline void memory_free_at(void *variable)
{
	free(*(void **)variable);
}
