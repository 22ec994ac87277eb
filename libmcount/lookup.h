/*
 * Finding exported symbols in the loaded objects. dlsym would do, but it allocates, changes what
 * dlerror returns, cannot see RTLD_LOCAL objects, and is among the functions that we wrap.
 *
 * These walk the loader's list without its lock: call them from a constructor or while it loads a
 * library, or for symbols of objects that were there from the start.
 */
#pragma once

#include <link.h>

/* The executable, which heads the list. */
const struct link_map *lookup_first_object(void);

/* The default version of a symbol that the object itself defines, or NULL. */
void *lookup_in(const struct link_map *object, const char *name);

void *lookup_anywhere(const char *name);

/* The definition that the runtime's own hides. `*cache` keeps the answer. */
void *lookup_next(void **cache, const char *name);
