/*
 * Slips in writing a pattern, such as time.sleep(), a stray comma or typographic quotes. A region
 * or a C++ function may have any of those in its name, so only a pattern that matches nothing is
 * suspected of one.
 */
#pragma once

#include "utils/base/intern.h"

/* Adds to `meant` the other patterns that this one may stand for. `strings` keeps their text. */
void slips_mend(const char *pattern, struct intern *strings, string_array *meant);
