/* Excludes from judging the edges that can differ between the sides when no code has changed. */
#pragma once

#include "utils/gate/comparison.h"
#include "utils/gate/rules.h"

/* Sets the edges' `is_set_aside`. Call it with both sides filled, before comparison_finish(). */
void exclusions_mark(struct comparison *comparison, const struct rules *rules);

/* Whether the sides' Pythons differ by more than a patch release. */
bool exclusions_has_other_minor(const struct comparison *comparison);
