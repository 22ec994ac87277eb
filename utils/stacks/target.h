/*
 * The memory of another process, which may be changing, damaged or hostile. What cannot be read is
 * zeros. Every read is paid for from one budget, and all fail once that is spent, so a loop that
 * follows the process's pointers ends even if they go round.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "utils/base/array.h"

struct target {
	pid_t tid;	 /* any living thread of the process */
	uint64_t budget; /* a small read costs 1 */
	struct target_cache *cache;
	uint64_t held_start;
	byte_array held;
};

void target_open(struct target *target, pid_t tid);
void target_close(struct target *target);

/* False, with errno set, if this process may not read that one. */
bool target_is_readable(const struct target *target, uint64_t address);

/* Later reads see the memory as it is from now on. */
void target_refresh(struct target *target);

/* Copies a range now, and serves reads of it from the copy until the next refresh. */
void target_hold(struct target *target, uint64_t start, size_t size);

/* For other work or memory that the process's data decides on. False if the budget is spent. */
bool target_spend(struct target *target, uint64_t cost);

bool target_read(struct target *target, uint64_t address, void *data, size_t size);

#define target_get(target, type, address)                                                          \
	({                                                                                         \
		type target_value;                                                                 \
		target_read((target), (address), &target_value, sizeof(target_value));             \
		target_value;                                                                      \
	})

static inline uint64_t target_word(struct target *target, uint64_t address)
{
	return target_get(target, uint64_t, address);
}
