/* The output of xtrace stacks. */
#pragma once

#include "utils/stacks/stacks.h"
#include "utils/view/table.h"

/* As text or as JSON. */
void stacks_print(struct output *out, const struct stacks *stacks, enum view_format format);
