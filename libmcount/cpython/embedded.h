/*
 * Finds an interpreter that is linked into a binary which exports none of its functions. The loader
 * cannot find those functions, but the file's symbol table lists them, unless it is stripped.
 */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Whether a loaded object holds an interpreter. Nearly all other objects are rejected quickly. */
bool embedded_is_in(const struct link_map *object);

/* Reads the object's symbol table, inside runtime_call(). False if it lacks Py_GetVersion. */
bool embedded_open(const struct link_map *object);

/* Finds a symbol. NULL if it is missing, or if `object` is not the one that was last opened. */
void *embedded_find(const struct link_map *object, const char *name);

/* Drops the symbol table. Call this when its object has been unloaded. */
void embedded_close(void);
