/* Allocation that cannot fail: with no memory left, the command says so and ends. */
#pragma once

#include "utils/macros.h"

/* The exit status for that case. */
extern int memory_failure_status;

void *memory_check(void *memory);
void *memory_zeroed(size_t count, size_t size);
void *memory_resize(void *memory, size_t count, size_t size);
char *memory_string(const char *text);
char *memory_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Frees `*text`, and puts `next` in its place. `next` may have been made from the old text. */
static inline void memory_replace(char **text, char *next)
{
	free(*text);
	*text = next;
}
