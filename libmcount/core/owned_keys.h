/*
 * An address map whose keys each belong to an object. That object's address may be reused, so its
 * keys are removed when it is freed. All but owned_keys_has() are for use inside runtime_call().
 */
#pragma once

#include "libmcount/os/address_map.h"

struct owned_keys {
	struct address_map *map;
	struct address_map lists; /* by owner */
};

#define OWNED_KEYS_OF(map)                                                                         \
	{                                                                                          \
		(map), ADDRESS_MAP_EMPTY                                                           \
	}

static inline bool owned_keys_has(const struct owned_keys *keys, const void *owner)
{
	return address_map_get(&keys->lists, (uintptr_t)owner);
}

/* Stores nothing if memory runs out. */
void owned_keys_set(struct owned_keys *keys, const void *owner, uintptr_t key, uint64_t value);

void owned_keys_forget(struct owned_keys *keys, const void *owner);
void owned_keys_forget_all(struct owned_keys *keys);
