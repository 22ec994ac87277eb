/* Warns the user of what a prediction cannot take into account. Fills `whatif->doubts`. */
#pragma once

#include "utils/whatif/survey.h"
#include "utils/whatif/whatif.h"

void warnings_add(struct whatif *whatif, struct trace *trace, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* The time on the critical path that was spent waiting for xtrace itself. */
uint64_t warnings_tracer_waits(const struct waits *waits, const struct survey *survey);

/* Warns of filters, and of much time that is spent outside the trace, asleep or spinning. */
void warnings_find(struct whatif *whatif, const struct waits *waits, struct survey *survey);
