/*
 * What the ids in the rings stand for, read from the logs while the program runs. For the options
 * that make the recorder look into events.
 */
#pragma once

#include "utils/base/map.h"
#include "utils/format/overhead.h"
#include "utils/format/pattern.h"
#include "utils/record/naming.h"

/* Ids of one function share this, in all processes. The strings last as long as the catalog. */
struct catalog_function {
	enum function_kind kind;
	uint8_t awaits; /* enum awaits */
	uint8_t cost;	/* of a call */

	/* The rest is set only if there are patterns. */
	uint16_t roles; /* enum role */
	unsigned marks; /* of the patterns that match */
	const char *name;
	const char *module;
	const char *file;
	uint32_t line;
};

/* Starts zeroed. The caller sets the first five members; the last three of those may stay zero. */
struct catalog {
	const struct control *control;
	const char *run_folder;
	struct naming *naming;
	const struct pattern *patterns;
	size_t pattern_count;

	MAP(struct catalog_function) functions;
	number_array of_id; /* 1 + an index in `functions`, or 0 if the id is not known yet */
	struct intern strings;

	/* By process: how far its log has been read, and which it was forked from. */
	ARRAY(size_t) log_offsets;
	number_array parents;
};

uint32_t catalog_find_slowly(struct catalog *catalog, uint32_t process, uint32_t id);

/* The index in `functions` for an id of this process's. An id without a record is a native one. */
static inline uint32_t catalog_find(struct catalog *catalog, uint32_t process, uint32_t id)
{
	return id < catalog->of_id.count && catalog->of_id.items[id]
		       ? catalog->of_id.items[id] - 1
		       : catalog_find_slowly(catalog, process, id);
}

/* What an entry and its exit have cost the program. */
static inline enum cost catalog_cost(struct catalog *catalog, uint32_t process, uint64_t entry)
{
	uint32_t index = catalog_find(catalog, process, event_operand(entry));
	enum cost cost = catalog->functions.items[index].cost;

	return cost == COST_CALL && event_kind(entry) == EVENT_RESUME ? COST_RESUME : cost;
}

/* Call this before a run of events, as a known function may have got its public name since. */
void catalog_catch_up(struct catalog *catalog, uint32_t process);

void catalog_free(struct catalog *catalog);
