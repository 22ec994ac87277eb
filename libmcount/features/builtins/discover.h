/* Hooking the functions that only live types and objects point at. */
#pragma once

#include "libmcount/features/builtins/callables.h"

/* A watched function that makes something has been called. */
void discover_from_call(const struct callable *watched, const uintptr_t *slot);
