/*
 * Work that is done once, such as a session's fixture or filling a cache, falls on the first test
 * that needs it. So it moves between tests when one is added or removed.
 */
#pragma once

#include "utils/gate/comparison.h"

/*
 * Takes out the calls that the compared tests make on this side, and that tests which differ make
 * for them on the other. `differs` is by test.
 */
void legacies_take_out(struct comparison *comparison, const bool *differs, enum side side);
