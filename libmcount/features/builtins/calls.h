/* The arguments and results of the C functions that Python calls. */
#pragma once

#include "libmcount/values/objects.h"

/* In the hook of the callable at `pc`. `slot` holds its return address. */
void calls_add_arguments(struct values *values, const uintptr_t *slot, uintptr_t pc);

/* Whether C code calls it directly, and so may pass anything, and ignore the result. */
bool calls_are_wary(uintptr_t pc);

/* In its return stub's hook. */
void calls_add_result(struct values *values, const uintptr_t *slot, const struct frame *frame);
