/* The calls that leave the process, and the library functions whose own calls say nothing. */
#pragma once

#include "utils/analysis/name_table.h"
#include "utils/gate/comparison.h"
#include "utils/gate/rules.h"

/* Each includes those before it. */
enum opacity {
	OPACITY_NONE,
	OPACITY_WORK,	  /* how many calls it makes depends on timing */
	OPACITY_EXTERNAL, /* so does how often it leaves the process */
};

struct externals {
	struct name_table kinds;
	struct name_table opaque;
	const struct rules *rules;
	struct globs sought;
};

/* The patterns of the external rules, as a side holds them. */
const char *externals_list(struct comparison *comparison, const struct rules *rules);

/* Such a list says which of the user's functions to look for deep in libraries. */
struct externals externals_new(const struct rules *rules, const char *list);
void externals_free(struct externals *externals);

/* Such as "sql", or NULL if the function does not leave the process. */
const char *externals_kind(const struct externals *externals,
			   const struct compared_function *function);

/* Whether its calls from libraries count. Both sides must agree on that, whatever the rules are. */
bool externals_are_sought(const struct externals *externals,
			  const struct compared_function *function);

/* The pattern of a rule that the list lacks, or NULL. */
const char *externals_find_unlisted(const struct rules *rules, const char *list);

/* Whether calls of this kind count even where no function of the project has led to them. */
bool externals_need_no_caller(const char *kind);

/* Whether calls of this kind, if a module that schedules makes them, only let others run. */
bool externals_only_yield(const char *kind);

/* The rise that passes by default, for a kind of which the baseline has so many calls. */
struct tolerance externals_tolerance(const char *kind, uint64_t calls);

/* Of a library's function. */
enum opacity externals_opacity(const struct externals *externals, const char *name);
