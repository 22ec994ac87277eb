/*
 * A hash table from addresses to non-zero words. Any thread may read it at any time, without a
 * lock; writers must exclude each other. An outgrown table is kept, as a reader may still be in it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "libmcount/os/sys.h"

struct address_entry {
	uintptr_t key;	/* 0 in a free entry */
	uint64_t value; /* 0 once removed */
};

struct address_table {
	uint64_t mask;
	uint64_t used;
	struct address_entry entries[1];
};

struct address_map {
	struct address_table *table;
	bool is_locked; /* readers take the writers' lock too, so outgrown tables are freed */
};

extern struct address_table address_table_empty __attribute__((visibility("hidden")));

#define ADDRESS_MAP_EMPTY                                                                          \
	{                                                                                          \
		&address_table_empty, false                                                        \
	}
#define ADDRESS_MAP_LOCKED                                                                         \
	{                                                                                          \
		&address_table_empty, true                                                         \
	}

#define ADDRESS_MAP_FACTOR 0x61c88647
#define ADDRESS_MAP_SHIFT 24

/* Returns the key's entry, or else the free entry where the key belongs. */
ALWAYS_INLINE struct address_entry *address_table_find(struct address_table *table, uintptr_t key,
						       bool *found)
{
	struct address_entry *entries = table->entries;

	for (uint64_t i = key * ADDRESS_MAP_FACTOR >> ADDRESS_MAP_SHIFT;; i++) {
		struct address_entry *entry = &entries[i & table->mask];
		uintptr_t there = __atomic_load_n(&entry->key, __ATOMIC_ACQUIRE);

		*found = there == key;
		if (likely(*found) || !there)
			return entry;
	}
}

/* 0 if the key is absent. */
ALWAYS_INLINE uint64_t address_map_get(const struct address_map *map, uintptr_t key)
{
	bool found;
	struct address_entry *entry =
		address_table_find(__atomic_load_n(&map->table, __ATOMIC_ACQUIRE), key, &found);

	return found ? __atomic_load_n(&entry->value, __ATOMIC_ACQUIRE) : 0;
}

/* The same, and removes the key. If a writer is growing the table just then, the key may stay. */
ALWAYS_INLINE uint64_t address_map_take(const struct address_map *map, uintptr_t key)
{
	bool found;
	struct address_entry *entry =
		address_table_find(__atomic_load_n(&map->table, __ATOMIC_ACQUIRE), key, &found);

	return found ? __atomic_exchange_n(&entry->value, 0, __ATOMIC_ACQUIRE) : 0;
}

/* A value of 0 removes the key. False if memory ran out. */
bool address_map_set(struct address_map *map, uintptr_t key, uint64_t value);

void address_map_remove_range(struct address_map *map, uintptr_t start, uintptr_t end);
