/* What part each function plays in suspending work and in handing it on. */
#pragma once

#include "utils/format/role.h"
#include "utils/trace/trace.h"

/* Each function's enum role bits, malloc'd. */
uint16_t *roles_find(const struct trace *trace);
