/* A binary's table of the functions that Python might be given to call; see format/patch.h. */
#pragma once

#include "utils/patch/plan.h"

/* Returns the malloc'd table. It depends on the binary alone, not on the recording's options. */
void *callables_make(const struct image *image, const plan_t *plan, bool is_interpreter,
		     uint64_t stamp, size_t *size);
