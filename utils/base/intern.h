/* Numbers distinct byte strings 0, 1, 2, … in the order they are first seen. Starts zeroed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "utils/base/array.h"

struct intern_key {
	char *bytes; /* 8-aligned, and followed by a NUL */
	uint32_t size;
	uint32_t hash;
};

struct intern {
	ARRAY(struct intern_key) keys;
	uint32_t *slots; /* 1 + a key's number, or 0 */
	size_t slot_count;
	struct intern_block *block; /* the latest of those that hold the keys' bytes */
};

#define INTERN_ABSENT UINT32_MAX

/* A key is new if its number equals `keys.count` from before the call. */
uint32_t intern_add(struct intern *table, const void *key, size_t size);
uint32_t intern_find(const struct intern *table, const void *key, size_t size);

/* Adds the key, and returns whether it is new. */
bool intern_add_new(struct intern *table, const void *key, size_t size);

/* The table's own copy of a string, which stays in place until intern_free(). */
const char *intern_string(struct intern *table, const char *text);

void intern_free(struct intern *table);
