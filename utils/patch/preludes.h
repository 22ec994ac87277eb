/* The no-ops that -fpatchable-function-entry puts at each function's start, after any landing pad.
 */
#pragma once

#include "utils/patch/image.h"

/*
 * gcc may begin the unwind information only after them. This moves such pieces' starts back to
 * where a symbol or a pointer says that their functions begin.
 */
void preludes_include(struct image *image);

/* Whether a pointer to this address may be from the compiler's list of them, and so leads nowhere.
 */
bool preludes_may_hold(const struct image *image, uint64_t address);
