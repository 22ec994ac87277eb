/* Setting aside the edges on which a baseline and a trace may differ with no change of code. */
#pragma once

#include "utils/gate/comparison.h"
#include "utils/gate/rules.h"

/* Call it once both sides are filled, and before comparison_finish(). */
void aside_mark(struct comparison *comparison, const struct rules *rules);

/* Whether the sides' Pythons differ by more than a patch release. */
bool aside_has_other_minor(const struct comparison *comparison);
