/*
 * What the wrappers of allocators do. Nearly every allocation only counts its bytes down, and
 * nearly every free only reads one byte of a filter. The rest go to a table of the recorded blocks.
 */
#pragma once

#include "libmcount/features/memory/changes.h"

/* The filter has a counter for each 16 bytes, so blocks that are near share a cache line. */
#define BLOCKS_FILTER_BITS 22
#define BLOCKS_GRAIN_BITS 4

struct blocks_thread {
	int64_t left;	/* the bytes of small blocks before the next that is picked */
	bool is_inside; /* a wrapper has called an allocator, whose own requests are not counted */
	bool is_locking;
	uint32_t serial; /* of the process in which the sampling began */
	uint32_t offset; /* of that byte in its step */
	uint64_t random;
	void *caller; /* of the latest wrapper of an exported allocator */
	void *latest; /* what the latest wrapper was given */
};

extern THREAD_LOCAL struct blocks_thread blocks_own __attribute__((visibility("hidden")));

/* How many recorded blocks have each index. One that has reached 255 stays there. */
extern _Atomic uint8_t *blocks_filter __attribute__((visibility("hidden")));

/* Call before any wrapper is in place. False if memory ran out. */
bool blocks_set_up(void);

/* Gives the calling thread a new series of picks, as a recording or a process begins. */
void blocks_restart_sampling(void);

void blocks_add_slowly(void *address, size_t size);
struct heap_change blocks_take_slowly(void *address);
void blocks_remove_slowly(void *address);
void blocks_put_back(void *address, struct heap_change block);

ALWAYS_INLINE size_t blocks_index(const void *address)
{
	uintptr_t grain = (uintptr_t)address >> BLOCKS_GRAIN_BITS;

	return (grain + (grain >> BLOCKS_FILTER_BITS) * 0x9e377u) % (1u << BLOCKS_FILTER_BITS);
}

ALWAYS_INLINE bool blocks_may_have(const void *address)
{
	return unlikely(
		atomic_load_explicit(&blocks_filter[blocks_index(address)], memory_order_relaxed));
}

ALWAYS_INLINE void blocks_add(void *address, size_t size)
{
	if (likely(address) &&
	    unlikely(size >= changes_get_step() || (blocks_own.left -= (int64_t)size) < 0))
		blocks_add_slowly(address, size);
}

/* Call before the block is freed, since another thread may then be given its address. */
ALWAYS_INLINE void blocks_remove(void *address)
{
	if (blocks_may_have(address))
		blocks_remove_slowly(address);
}

/* Evaluates `call`, which allocates `size` bytes, and counts them unless an allocator is asking. */
#define BLOCKS_ALLOCATE(call, size)                                                                \
	({                                                                                         \
		void *given;                                                                       \
		if (blocks_own.is_inside) {                                                        \
			given = (call);                                                            \
		} else {                                                                           \
			blocks_own.is_inside = true;                                               \
			given = (call);                                                            \
			blocks_own.is_inside = false;                                              \
			blocks_add(given, size);                                                   \
		}                                                                                  \
		given;                                                                             \
	})

/* The same for a call that replaces the block at `old`, and leaves it alone if it fails. */
#define BLOCKS_REALLOCATE(call, old, size)                                                         \
	({                                                                                         \
		struct heap_change taken = blocks_may_have(old) ? blocks_take_slowly(old)          \
								: (struct heap_change){ 0 };       \
		bool was_inside = blocks_own.is_inside;                                            \
		blocks_own.is_inside = true;                                                       \
		void *given = (call);                                                              \
		blocks_own.is_inside = was_inside;                                                 \
		if (unlikely(taken.block) && (given || !(size)))                                   \
			changes_write_free(taken);                                                 \
		else if (unlikely(taken.block))                                                    \
			blocks_put_back(old, taken);                                               \
		if (!was_inside)                                                                   \
			blocks_add(given, size);                                                   \
		given;                                                                             \
	})

/* A product that does not fit is a size that no allocator grants. */
ALWAYS_INLINE size_t blocks_product(size_t count, size_t size)
{
	size_t product;

	return __builtin_mul_overflow(count, size, &product) ? SIZE_MAX : product;
}
