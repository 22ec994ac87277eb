/*
 * What record --memory adds to a trace.
 *
 * A block is what one call of an allocator gave. Each process image numbers the blocks that it
 * records from 1, and never uses a number again. An allocation and a free are each a sync (see
 * sync.h), so that nothing which drops calls drops them. The innermost frame made the call.
 *
 * A block of at least one step is recorded with its size. Smaller ones are sampled: each thread
 * picks one byte at random from every step of them, and records the block that holds that byte as
 * if it were a step long. Sums are therefore unbiased. With a step of 1, all is exact.
 */
#pragma once

#include "utils/format/sync.h"

#define HEAP_DEFAULT_STEP 4096u
#define HEAP_MAX_STEP (1u << 30)

/*
 * LOG_HEAP, in the header: the trace is recorded with --memory. The last holds. --keep-last may
 * have dropped the frees of blocks that were allocated before the ticks WHOLE_FROM.
 */
enum {
	HEAP_STEP,
	HEAP_WHOLE_FROM
};

/*
 * LOG_RESIDENT, in the header: the recorder's reading of a process's resident bytes, which holds
 * until the next. PEAK is the most that the kernel has seen so far.
 */
enum {
	RESIDENT_PROCESS,
	RESIDENT_TICKS,
	RESIDENT_BYTES,
	RESIDENT_PEAK
};

/*
 * LOG_HEAP_END, in a process's log: a Python program's own code has ended, and the interpreter has
 * yet to tear itself down. Blocks that are live then count as retained. The last holds. Without
 * one, that moment is the process's LOG_EXIT, or else the end of its events.
 */
enum {
	HEAP_END_TICKS
};

/* LOG_HEAP_FREE, in a process's log: a free that no ring could take, as during a pause. */
enum {
	HEAP_FREE_TICKS,
	HEAP_FREE_BLOCK,
	HEAP_FREE_BYTES
};

/* What a SYNC_ALLOCATE or a SYNC_FREE says. Only a mapping can be freed in several parts. */
struct heap_change {
	uint64_t block;
	uint64_t bytes;
	bool is_sampled; /* `bytes` is an estimate for many small blocks */
};

/*
 * The sync's detail has these flags, and the low bits of the block's number. Its values are the
 * bytes, and the rest of the number. Without HEAP_WIDE, each value is only 24 bits long, and the
 * high half of its word repeats the word before, which compresses better.
 */
#define HEAP_DETAIL_BITS 18
#define HEAP_SAMPLED (1u << HEAP_DETAIL_BITS)
#define HEAP_WIDE (2u << HEAP_DETAIL_BITS)
#define HEAP_NARROW_MASK 0xffffffu

static inline bool heap_is_sync(enum sync_type type)
{
	return type == SYNC_ALLOCATE || type == SYNC_FREE;
}

/* `values` are the sync's, with 0 for one that it lacks. */
static inline struct heap_change heap_change_of(uint64_t sync, const uint64_t values[2])
{
	uint32_t detail = sync_detail_of(sync);
	uint64_t mask = detail & HEAP_WIDE ? SYNC_WORD_MASK : HEAP_NARROW_MASK;

	return (struct heap_change){
		.block = (values[1] & mask) << HEAP_DETAIL_BITS | detail % HEAP_SAMPLED,
		.bytes = values[0] & mask,
		.is_sampled = detail & HEAP_SAMPLED,
	};
}
