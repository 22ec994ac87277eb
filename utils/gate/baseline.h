/* Baselines: one side of a comparison as text. xtrace-check(1) describes the format. */
#pragma once

#include "utils/gate/comparison.h"

bool baseline_read(struct comparison *comparison, enum side side, const char *path,
		   struct error *error);

/* False if there is a file at the path that holds anything but a baseline. */
bool baseline_may_replace(const char *path, struct error *error);

/* Stores the side AFTER. An earlier file stays as it was if this fails. */
bool baseline_write(const struct comparison *comparison, const char *path, struct error *error);

#define BASELINE_ROUGH_MIN 256

/* What a baseline holds for a rough edge: 0, and so no line, for up to that many calls. */
uint64_t baseline_round(uint64_t calls);

static inline uint64_t baseline_stored_calls(const struct compared_edge *edge, uint64_t calls)
{
	return edge->is_rough ? baseline_round(calls) : calls;
}
