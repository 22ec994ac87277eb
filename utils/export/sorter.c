#include "utils/export/sorter.h"

#include <sys/param.h>

#define BATCH_ITEMS (1u << 18)
#define WINDOW_ITEMS 512u

#define NO_KEY UINT64_MAX

/* What is left to read of one batch in the spool. Positions count items. */
struct run {
	uint64_t next;
	uint64_t end;
	struct sorter_item window[WINDOW_ITEMS];
};

/* A radix sort, which keeps the order of equal keys; qsort need not. */
static void store_batch(struct sorter *sorter)
{
	size_t count = sorter->batch.count;
	AUTO_FREE struct sorter_item *spare = memory_resize(NULL, count, sizeof(*spare));
	struct sorter_item *from = sorter->batch.items, *to = spare;

	for (unsigned shift = 0; shift < 32 && sorter->key_bits >> shift; shift += 8) {
		struct sorter_item *sorted = to;
		size_t starts[256 + 1] = { 0 };

		for (size_t i = 0; i < count; i++)
			starts[(uint8_t)(from[i].key >> shift) + 1]++;
		for (size_t digit = 1; digit < 256; digit++)
			starts[digit] += starts[digit - 1];
		for (size_t i = 0; i < count; i++)
			sorted[starts[(uint8_t)(from[i].key >> shift)]++] = from[i];
		to = from;
		from = sorted;
	}
	spool_add(&sorter->spool, from, count * sizeof(*from));
	sorter->batch.count = sorter->key_bits = 0;
}

void sorter_add(struct sorter *sorter, struct sorter_item item)
{
	*array_add(&sorter->batch) = item;
	sorter->key_bits |= item.key;
	if (sorter->batch.count == BATCH_ITEMS)
		store_batch(sorter);
}

/* Call whenever `next` has changed. A failure ends the run. */
static void fill_window(struct run *run, struct spool *spool)
{
	const size_t size = sizeof(struct sorter_item);

	if (run->next % WINDOW_ITEMS == 0 &&
	    !spool_read(spool, run->window, MIN(run->end - run->next, WINDOW_ITEMS) * size,
			run->next * size))
		run->next = run->end;
}

static uint64_t next_key(const struct run *run)
{
	return run->next < run->end ? run->window[run->next % WINDOW_ITEMS].key : NO_KEY;
}

void sorter_drain(struct sorter *sorter,
		  void (*take)(void *context, const struct sorter_item *item), void *context)
{
	struct spool *spool = &sorter->spool;

	if (sorter->batch.count)
		store_batch(sorter);
	free(sorter->batch.items);

	uint64_t total = spool_size(spool) / sizeof(struct sorter_item);
	AUTO_FREE ARRAY(struct run) runs = { 0 };

	for (uint64_t first = 0; first < total; first += BATCH_ITEMS) {
		array_add(&runs)->next = first;
		array_last(&runs)->end = MIN(first + BATCH_ITEMS, total);
		fill_window(array_last(&runs), spool);
	}
	for (uint64_t key = 0, least; key != NO_KEY; key = least) {
		least = NO_KEY;
		array_for_each(run, &runs) {
			while (next_key(run) == key) {
				take(context, &run->window[run->next++ % WINDOW_ITEMS]);
				fill_window(run, spool);
			}
			least = MIN(least, next_key(run));
		}
	}
	spool_clear(spool);
	*sorter = (struct sorter){ .spool = *spool };
}
