/* What a prediction cannot take into account, in sentences for the user. */
#pragma once

#include "utils/whatif/survey.h"
#include "utils/whatif/whatif.h"

void doubts_add(struct whatif *whatif, struct trace *trace, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* The time on the critical path that was spent waiting for xtrace itself. */
uint64_t doubts_tracer_waits(const struct waits *waits, const struct survey *survey);

/* Of time that is spent outside the trace, asleep or spinning. */
void doubts_find(struct whatif *whatif, const struct waits *waits, struct survey *survey);
