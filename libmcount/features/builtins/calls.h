/* The arguments and results of the C functions that Python calls. */
#pragma once

#include "libmcount/values/objects.h"

/* Call from the hook of the callable at `pc`. `slot` holds its return address. */
void calls_add_arguments(struct values *values, const uintptr_t *slot, uintptr_t pc);

/* Whether C code also calls it directly, in which case arguments and result may not be objects. */
bool calls_are_wary(uintptr_t pc);

/* Call from the hook of the callable's return stub. */
void calls_add_result(struct values *values, const uintptr_t *slot, const struct frame *frame);
