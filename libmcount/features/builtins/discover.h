/* Hooking the functions that only live types and objects point at. */
#pragma once

#include "libmcount/features/builtins/callables.h"

/* Call when a watched function is about to make a type or a builtin, to hook what it makes. */
void discover_from_call(const struct callable *watched, const uintptr_t *slot);
