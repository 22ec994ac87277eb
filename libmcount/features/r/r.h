/*
 * Tracing R. Its library calls its own exported functions through its table of imports, so hooks
 * take their places there. These are the feature's events; see core/feature.h.
 */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

void r_meet(const struct link_map *object, bool is_starting);
void r_forget_range(uintptr_t start, uintptr_t end);
void r_begin_block(bool has_python);
void r_end_block(void);
