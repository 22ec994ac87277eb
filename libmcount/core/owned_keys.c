#include "libmcount/core/owned_keys.h"

#include <stdlib.h>

#include "libmcount/core/process.h"

struct use {
	struct use *next;
	uintptr_t key;
};

void owned_keys_set(struct owned_keys *keys, const void *owner, uintptr_t key, uint64_t value)
{
	struct use *use = malloc(sizeof(*use));

	if (!use)
		return;
	process_lock();
	*use = (struct use){ (struct use *)address_map_get(&keys->lists, (uintptr_t)owner), key };

	bool is_listed = address_map_set(&keys->lists, (uintptr_t)owner, (uintptr_t)use);

	if (is_listed)
		address_map_set(keys->map, key, value);
	process_unlock();
	if (!is_listed)
		free(use);
}

void owned_keys_forget(struct owned_keys *keys, const void *owner)
{
	process_lock();

	struct use *first = (struct use *)address_map_get(&keys->lists, (uintptr_t)owner);

	for (const struct use *use = first; use; use = use->next)
		address_map_set(keys->map, use->key, 0);
	address_map_set(&keys->lists, (uintptr_t)owner, 0);
	process_unlock();
	for (struct use *next; first; first = next) {
		next = first->next;
		free(first);
	}
}

void owned_keys_forget_all(struct owned_keys *keys)
{
	const struct address_table *table = keys->lists.table;
	const struct address_entry *entries = table->entries;

	for (uint64_t i = 0; i <= table->mask; i++)
		if (entries[i].value)
			owned_keys_forget(keys, (const void *)entries[i].key);
}
