/* The functions of a page, which may be of two traces, and their tables: functions and sources. */
#pragma once

#include "utils/page/profile.h"
#include "utils/page/tables.h"

struct catalogue_entry {
	const struct function *function;
	const struct stats_row *after; /* either may be NULL */
	const struct stats_row *before;
};

struct catalogue {
	struct profile *after;
	struct profile *before;		       /* or NULL */
	ARRAY(struct catalogue_entry) entries; /* by total time */
};

/* Sets the profiles' `entries`. Functions of the two are the same if their names are. */
void catalogue_init(struct catalogue *catalogue, struct profile *after, struct profile *before);

/* Sets the profiles' `rows`. The last row stands for all the functions that are over the budget. */
void catalogue_write(struct tables *tables, const struct catalogue *catalogue,
		     const struct budget *budget);

struct source_counts {
	size_t sought; /* the first rows, until the budget was spent */
	size_t found;
};

struct source_counts catalogue_write_sources(struct tables *tables,
					     const struct catalogue *catalogue,
					     const struct budget *budget);
