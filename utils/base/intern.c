#include "utils/base/intern.h"

#include <sys/param.h>

#define FIRST_BLOCK 256u
#define LARGEST_BLOCK (32u << 10)

/* A malloc() and a free() for each key would take longer than all else. */
struct intern_block {
	struct intern_block *earlier;
	size_t size;
	size_t used;
	char bytes[];
};

static uint64_t mix(uint64_t hash, uint64_t word)
{
	unsigned __int128 product = (unsigned __int128)(hash ^ word) * 0x9e3779b97f4a7c15u;

	return (uint64_t)product + (uint64_t)(product >> 64);
}

/* The seed is an address, which differs in each run, so no trace can be made to collide. */
static uint32_t hash_of(const uint8_t *bytes, size_t size)
{
	uint64_t hash = mix(size, (uintptr_t)hash_of), word = 0;

	/* The last word may overlap the one before. */
	for (size_t i = 0; size >= sizeof(word) && i < size; i += sizeof(word)) {
		memcpy(&word, bytes + MIN(i, size - sizeof(word)), sizeof(word));
		hash = mix(hash, word);
	}
	for (size_t i = 0; size < sizeof(word) && i < size; i++)
		word = word << 8 | bytes[i];
	return (uint32_t)(mix(hash, word) >> 32);
}

static char *copy_key(struct intern *table, const void *key, size_t size)
{
	struct intern_block *block = table->block;
	size_t needed = roundup(size + 1, sizeof(uint64_t));

	if (!block || block->size - block->used < needed) {
		size_t room =
			MAX(needed, block ? MIN(2 * block->size, LARGEST_BLOCK) : FIRST_BLOCK);

		table->block = memory_resize(NULL, 1, sizeof(*block) + room);
		*table->block = (struct intern_block){ .earlier = block, .size = room };
		block = table->block;
	}

	char *copy = memcpy(block->bytes + block->used, key, size);

	copy[size] = '\0';
	block->used += needed;
	return copy;
}

static uint32_t *slot_of(const struct intern *table, const void *key, size_t size, uint32_t hash)
{
	for (size_t i = hash;; i++) {
		uint32_t *slot = &table->slots[i & (table->slot_count - 1)];

		if (!*slot)
			return slot;

		const struct intern_key *there = &table->keys.items[*slot - 1];

		if (there->hash == hash && there->size == size &&
		    memcmp(there->bytes, key, size) == 0)
			return slot;
	}
}

static void grow(struct intern *table)
{
	free(table->slots);
	table->slot_count = table->slot_count ? 2 * table->slot_count : 64;
	table->slots = memory_zeroed(table->slot_count, sizeof(*table->slots));
	for (uint32_t i = 0; i < table->keys.count; i++) {
		const struct intern_key *key = &table->keys.items[i];

		*slot_of(table, key->bytes, key->size, key->hash) = i + 1;
	}
}

uint32_t intern_add(struct intern *table, const void *key, size_t size)
{
	uint32_t hash = hash_of(key, size);

	if (2 * table->keys.count >= table->slot_count)
		grow(table);

	uint32_t *slot = slot_of(table, key, size, hash);

	if (!*slot) {
		char *copy = copy_key(table, key, size);

		*array_add(&table->keys) = (struct intern_key){ copy, (uint32_t)size, hash };
		*slot = (uint32_t)table->keys.count;
	}
	return *slot - 1;
}

bool intern_add_new(struct intern *table, const void *key, size_t size)
{
	size_t known = table->keys.count;

	return intern_add(table, key, size) == known;
}

uint32_t intern_find(const struct intern *table, const void *key, size_t size)
{
	return table->slots ? *slot_of(table, key, size, hash_of(key, size)) - 1 : INTERN_ABSENT;
}

const char *intern_string(struct intern *table, const char *text)
{
	uint32_t number = intern_add(table, text, strlen(text));

	return table->keys.items[number].bytes;
}

void intern_free(struct intern *table)
{
	for (struct intern_block *block; (block = table->block); free(block))
		table->block = block->earlier;
	free(table->keys.items);
	free(table->slots);
	*table = (struct intern){ 0 };
}
