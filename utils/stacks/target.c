#include "utils/stacks/target.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/uio.h>

/* A few seconds of reading. 100,000 tasks take about a fifth of it. */
#define BUDGET 200000000u
#define BYTES_A_UNIT 8
#define FETCH_COST 64

/* No page is smaller, so a block is readable as a whole or not at all. */
#define BLOCK_SIZE 4096u
#define BLOCKS 4093u

struct target_cache {
	uint32_t generation;
	struct slot {
		uint64_t address;
		uint32_t generation;
		bool is_readable;
	} slots[BLOCKS];
	uint8_t blocks[BLOCKS][BLOCK_SIZE];
};

void target_open(struct target *target, pid_t tid)
{
	*target = (struct target){
		.tid = tid,
		.budget = BUDGET,
		.cache = memory_zeroed(1, sizeof(*target->cache)),
	};
	target_refresh(target);
}

void target_close(struct target *target)
{
	free(target->cache);
	free(target->held.items);
}

static ssize_t fetch(const struct target *target, uint64_t address, void *data, size_t size)
{
	return process_vm_readv(target->tid, &(struct iovec){ data, size }, 1,
				&(struct iovec){ (void *)address, size }, 1, 0);
}

bool target_is_readable(const struct target *target, uint64_t address)
{
	char byte;

	return fetch(target, address, &byte, 1) == 1 || errno == EFAULT;
}

void target_refresh(struct target *target)
{
	target->cache->generation++;
	target->held.count = 0;
}

void target_hold(struct target *target, uint64_t start, size_t size)
{
	ssize_t got = fetch(target, start, array_reserve(&target->held, size + 1), size);

	target->held_start = start;
	target->held.count = got > 0 ? (size_t)got : 0;
}

bool target_spend(struct target *target, uint64_t cost)
{
	target->budget -= MIN(cost, target->budget);
	return target->budget > 0;
}

static const uint8_t *block_at(struct target *target, uint64_t address)
{
	struct target_cache *cache = target->cache;
	size_t index = address / BLOCK_SIZE % BLOCKS;
	struct slot *slot = &cache->slots[index];

	if (slot->address != address || slot->generation != cache->generation) {
		target_spend(target, FETCH_COST);
		*slot = (struct slot){ address, cache->generation,
				       fetch(target, address, cache->blocks[index], BLOCK_SIZE) ==
					       BLOCK_SIZE };
	}
	return slot->is_readable ? cache->blocks[index] : NULL;
}

bool target_read(struct target *target, uint64_t address, void *data, size_t size)
{
	uint64_t in_held = address - target->held_start;
	bool is_whole = target_spend(target, 1 + size / BYTES_A_UNIT);

	if (is_whole && in_held < target->held.count && size <= target->held.count - in_held) {
		memcpy(data, target->held.items + in_held, size);
		return true;
	}
	for (size_t done = 0, part; done < size; done += part) {
		size_t offset = (address + done) % BLOCK_SIZE;
		const uint8_t *block = is_whole ? block_at(target, address + done - offset) : NULL;

		part = MIN(size - done, BLOCK_SIZE - offset);
		is_whole = block != NULL;
		if (block)
			memcpy((char *)data + done, block + offset, part);
		else
			memset((char *)data + done, 0, part);
	}
	return is_whole;
}
