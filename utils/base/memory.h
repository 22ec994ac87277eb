/* Allocation that cannot fail: with no memory left, the command says so and ends. */
#pragma once

#include <stdlib.h>

/* The exit status for that case. */
extern int memory_failure_status;

void *memory_check(void *memory);
void *memory_zeroed(size_t count, size_t size);
void *memory_resize(void *memory, size_t count, size_t size);
char *memory_string(const char *text);
char *memory_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/*
 * Marks a local variable that `release` is called on, by its address, when it goes out of scope.
 * Give such a variable its value where it is declared, and declare no other along with it.
 */
#define AUTO(release) __attribute__((cleanup(release)))

/* The same for a malloc'd pointer, and for an ARRAY, whose first member is one. */
#define AUTO_FREE AUTO(memory_free_at)

static inline void memory_free_at(void *variable)
{
	free(*(void **)variable);
}
