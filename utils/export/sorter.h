/*
 * Sorts more items than should be kept in memory. It sorts a batch at a time into a spool, and
 * merges the batches as they are read. Items with the same key stay in the order that they were
 * added.
 */
#pragma once

#include "utils/base/spool.h"

struct sorter_item {
	uint32_t key;
	uint32_t small; /* these two are the caller's */
	uint64_t large;
};

/* Starts zeroed but for `spool.error`. */
struct sorter {
	struct spool spool;
	ARRAY(struct sorter_item) batch;
	uint32_t key_bits; /* those that any key in `batch` has */
};

void sorter_add(struct sorter *sorter, struct sorter_item item);

/* Gives `take` every item, by key, and leaves the sorter empty. It then holds no memory. */
void sorter_drain(struct sorter *sorter,
		  void (*take)(void *context, const struct sorter_item *item), void *context);
