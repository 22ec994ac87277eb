/*
 * The tables of a trace from record --memory: memory, sizes (beside functions), heaps and
 * heapPoints. web/memory.js reads them. Without a heap, the page lacks them.
 */
#pragma once

#include "utils/page/catalogue.h"

/* After catalogue_write(). The flame graphs begin with `weight`. */
void heaps_write(struct tables *tables, const struct catalogue *catalogue, enum weight weight,
		 const struct budget *budget);
