/* Recognising a function that has been renamed or moved, or has gone between C and Python. */
#pragma once

#include "utils/gate/comparison.h"

/*
 * Gives the calls that the side BEFORE has under such a function's old name to the new one, and
 * sets its `renamed_from`. Call it with both sides filled, before comparison_finish().
 */
void renames_follow(struct comparison *comparison);
