/* The "What if" tab's tables: whatif, speedups, ranking, predictions and doubts. */
#pragma once

#include "utils/page/catalogue.h"
#include "utils/whatif/whatif.h"

struct predictions {
	const struct waits *waits; /* if this is NULL, the tables are empty */
	struct whatif whatif;
	struct error error; /* empty if there is an answer */
};

/* Of the whole run, whatever the page's filters. The caller frees `whatif`. */
void predictions_init(struct predictions *predictions, const struct waits *waits);

/* After catalogue_write(). */
void predictions_write(struct tables *tables, const struct predictions *predictions,
		       const struct catalogue *catalogue, const struct budget *budget);
