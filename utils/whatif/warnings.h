/* Warns the user of what a prediction cannot take into account. Fills `whatif->doubts`. */
#pragma once

#include "utils/whatif/survey.h"
#include "utils/whatif/whatif.h"

/* Adds a sentence, from a format and arguments as for printf(). */
#define warnings_add(whatif, ...) (*array_add(&(whatif)->doubts) = memory_format(__VA_ARGS__))

/* Warns of filters, and of much time that is spent outside the trace, asleep or spinning. */
void warnings_find(struct whatif *whatif, const struct waits *waits, struct survey *survey);
