#include "utils/page/packing.h"

#include <sys/param.h>

/* Only so many rows are used again, so that a million concurrent tasks take linear time. */
#define REUSED_ROWS 256

static uint64_t *free_from(struct packed_row *row)
{
	return array_at(&row->free_from, row->open);
}

static void occupy(struct packed_row *row, uint64_t until)
{
	uint64_t *time = free_from(row);

	*time = MAX(*time, until);
}

static uint32_t find_spare(struct packing *packing, uint64_t time)
{
	for (uint32_t i = 1; i < packing->rows.count && i <= REUSED_ROWS; i++)
		if (!packing->rows.items[i].open && *free_from(&packing->rows.items[i]) <= time)
			return i;
	array_add(&packing->rows);
	return (uint32_t)packing->rows.count - 1;
}

static void begin_thread(struct packing *packing, const struct thread *thread)
{
	array_for_each(row, &packing->rows)
		free(row->free_from.items);
	packing->rows.count = packing->stack.count = 0;
	packing->thread = thread;
	array_add(&packing->rows);
}

uint32_t packing_place(struct packing *packing, const struct thread *thread,
		       const struct walk_event *event)
{
	if (packing->thread != thread)
		begin_thread(packing, thread);

	uint32_t number = packing->stack.count ? *array_last(&packing->stack) : 0;
	struct packed_row *row = &packing->rows.items[number];

	if (event->flags & WALK_MARK)
		return number;
	if (event->flags & WALK_EXIT) {
		packing->stack.count--;
		row->open--;
	} else {
		if (*free_from(row) > event->time)
			number = find_spare(packing, event->time);
		row = &packing->rows.items[number];
		row->open++;
		*array_add(&packing->stack) = number;
	}

	/* After an entry this is the level below, where no callee may begin before its caller. */
	occupy(row, event->time);
	return number;
}

void packing_free(struct packing *packing)
{
	array_for_each(row, &packing->rows)
		free(row->free_from.items);
	free(packing->rows.items);
	free(packing->stack.items);
}
