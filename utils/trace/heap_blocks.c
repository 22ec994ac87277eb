#include "utils/trace/heap_blocks.h"

#include "utils/base/array.h"

#define FIRST_SIZE 16u

/*
 * The low bits of the hash choose the slot. With the high ones, copying a table into a smaller one
 * would fill that from one end, in quadratic time.
 */
static size_t home_of(const struct heap_blocks *blocks, uint64_t number)
{
	uint64_t hash = number * 0x9e3779b97f4a7c15u;

	return (hash ^ hash >> 32) & (blocks->count - 1);
}

static struct heap_block *find_slot(const struct heap_blocks *blocks, uint64_t number)
{
	size_t at = home_of(blocks, number);

	while (blocks->items[at].number && blocks->items[at].number != number)
		at = (at + 1) & (blocks->count - 1);
	return &blocks->items[at];
}

static void grow(struct heap_blocks *blocks)
{
	struct heap_blocks old = *blocks;

	blocks->count = old.count ? 2 * old.count : FIRST_SIZE;
	blocks->items = memory_zeroed(blocks->count, sizeof(*blocks->items));
	array_for_each(block, &old)
		if (block->number)
			*find_slot(blocks, block->number) = *block;
	free(old.items);
}

struct heap_block *heap_blocks_at(struct heap_blocks *blocks, uint64_t number)
{
	if (2 * blocks->used >= blocks->count)
		grow(blocks);

	struct heap_block *block = find_slot(blocks, number);

	blocks->used += !block->number;
	block->number = number;
	return block;
}

/* Each later block of the run moves into the hole, unless that would put it before its home. */
void heap_blocks_remove(struct heap_blocks *blocks, struct heap_block *block)
{
	size_t mask = blocks->count - 1, hole = (size_t)(block - blocks->items);

	for (size_t at = (hole + 1) & mask; blocks->items[at].number; at = (at + 1) & mask) {
		size_t home = home_of(blocks, blocks->items[at].number);

		if (((at - home) & mask) >= ((at - hole) & mask)) {
			blocks->items[hole] = blocks->items[at];
			hole = at;
		}
	}
	blocks->items[hole] = (struct heap_block){ 0 };
	blocks->used--;
}

uint64_t heap_blocks_bytes(const struct heap_blocks *blocks, uint64_t number)
{
	return blocks->used ? find_slot(blocks, number)->bytes : 0;
}
