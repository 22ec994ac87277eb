/*
 * Maps from byte strings to items. A zeroed one is empty. A map is also an array of its items, in
 * the order in which their keys were first seen, and so adding a key moves them.
 */
#pragma once

#include "utils/base/intern.h"

#define MAP(type)                                                                                  \
	struct {                                                                                   \
		__typeof__(type) *items;                                                           \
		size_t count;                                                                      \
		size_t capacity;                                                                   \
		struct intern keys;                                                                \
	}

/* The address of the key's item. A new key gets a zeroed one. */
#define map_at(map, key, size) map_item(map, intern_add(&(map)->keys, key, size))

/* The same, by the number that intern_add() has just given to a key in `keys`. */
#define map_item(map, number)                                                                      \
	({                                                                                         \
		size_t map_number = (number);                                                      \
		map_number < (map)->count ? &(map)->items[map_number] : array_add(map);            \
	})

/* The address of the key's item, or NULL. */
#define map_find(map, key, size)                                                                   \
	({                                                                                         \
		size_t map_number = intern_find(&(map)->keys, key, size);                          \
		map_number < (map)->count ? &(map)->items[map_number] : NULL;                      \
	})

#define map_free(map) (free((map)->items), intern_free(&(map)->keys))

/* As AUTO_FREE, for a map. */
#define AUTO_FREE_MAP AUTO(map_free_at)

static inline void map_free_at(void *map)
{
	typedef MAP(char) any_map;

	memory_free_at(map);
	intern_free((struct intern *)((char *)map + offsetof(any_map, keys)));
}
