/* What the ranks of a job show to be missing from its trace, or not to belong in it. */
#pragma once

#include "utils/trace/trace.h"

/* `are_chosen` if the user has named the recordings one by one, and so may want only some. */
void ranks_check(struct trace *trace, bool are_chosen);
