/* Hooking the functions that only live types and objects point at. */
#pragma once

#include "libmcount/features/builtins/callables.h"

/* Call when a watched function is about to make a type or a builtin, to hook what it makes. */
void discover_from_call(const struct callable *watched, const uintptr_t *slot);

/* The rest are the steps of search.c, for runtime_call(). */

/* Hooks the functions that make types and builtins. */
void discover_makers(void);

void discover_type(void *type);

/* For each module in sys.modules. It skips the submodules that are there too. */
void discover_loaded_module(void *module);

/* Logs the names of the interpreter's slots. */
void discover_labels(void);
