/* Copies data directories into a new folder of traces, which readers take as one trace. */
#pragma once

#include "utils/base/array.h"
#include "utils/base/error.h"

/*
 * The folder must be empty or absent, and a failure leaves it so. `offsets` is the text for its
 * file of clock offsets, or NULL.
 */
bool merging_write(const char *folder, const string_array *directories, const char *offsets,
		   struct error *error);
