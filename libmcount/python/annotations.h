/*
 * Regions and marks, for code that the program calls outside our hooks: xtrace's APIs, and the
 * callbacks of frameworks. Any thread may call these at any time. A NULL text does nothing.
 */
#pragma once

#include "libmcount/core/regions.h"

/* Returns the region's handle, or 0 if it was not recorded. */
handle_t annotations_begin(const struct region_family *family, const char *name);

/* Returns whether the calling thread had the region open. */
bool annotations_end(const struct region_family *family, const char *name);

void annotations_mark(const char *text);
