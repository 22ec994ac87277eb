/* A hash table of one process's blocks, by their numbers. It starts zeroed; free `items`. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct heap_block {
	uint64_t number;
	uint64_t bytes;
	uint64_t born; /* for the table's user */
};

struct heap_blocks {
	struct heap_block *items; /* the slots, of which the empty ones are zeroed */
	size_t count;		  /* 0, or a power of two */
	size_t used;
};

/* Finds the block, or adds a zeroed one. `number` is not 0. Adding and removing move the blocks. */
struct heap_block *heap_blocks_at(struct heap_blocks *blocks, uint64_t number);
void heap_blocks_remove(struct heap_blocks *blocks, struct heap_block *block);

/* 0 for a block that is not in the table. */
uint64_t heap_blocks_bytes(const struct heap_blocks *blocks, uint64_t number);
