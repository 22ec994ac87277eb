/*
 * Anonymous mappings. Each is a block of the length that was asked for, and is never sampled. One
 * that cannot be written is only a reservation, whose parts count once mprotect opens them.
 */
#pragma once

#include "libmcount/features/memory/binding.h"

extern struct binding mappers[];

/* Has the mappings that a malloc's library makes left out, since its blocks are counted. */
void anonymous_leave_out(const struct link_map *allocator);
