#include "libmcount/os/address_map.h"

#define FIRST_SIZE 1024u

struct address_table address_table_empty;

static void insert(struct address_table *table, uintptr_t key, uint64_t value)
{
	bool found;
	struct address_entry *entry = address_table_find(table, key, &found);

	table->used += !found;
	__atomic_store_n(&entry->value, value, __ATOMIC_RELEASE);
	__atomic_store_n(&entry->key, key, __ATOMIC_RELEASE);
}

static bool grow(struct address_map *map)
{
	const struct address_table *old = map->table;
	const struct address_entry *entries = old->entries;
	uint64_t mask = old->mask;
	uint64_t size = mask ? 2 * (mask + 1) : FIRST_SIZE;
	struct address_table *table = sys_map(sizeof(*table) + size * sizeof(*entries));

	if (!table)
		return false;
	table->mask = size - 1;
	for (uint64_t i = 0; i <= mask; i++)
		if (entries[i].value)
			insert(table, entries[i].key, entries[i].value);
	__atomic_store_n(&map->table, table, __ATOMIC_RELEASE);
	if (map->is_locked && mask)
		sys(munmap, old, sizeof(*old) + (mask + 1) * sizeof(*entries));
	return true;
}

bool address_map_set(struct address_map *map, uintptr_t key, uint64_t value)
{
	bool found;

	address_table_find(map->table, key, &found);
	if (!found && map->table->used >= map->table->mask / 3 && !grow(map))
		return false;
	insert(map->table, key, value);
	return true;
}

void address_map_remove_range(struct address_map *map, uintptr_t start, uintptr_t end)
{
	struct address_entry *entries = map->table->entries;

	for (uint64_t i = 0; i <= map->table->mask; i++)
		if (entries[i].key >= start && entries[i].key < end)
			__atomic_store_n(&entries[i].value, 0, __ATOMIC_RELAXED);
}
