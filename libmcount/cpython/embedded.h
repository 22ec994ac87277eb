/*
 * An interpreter that is linked into a binary which exports none of its functions. The loader knows
 * nothing of them, but the file's own symbol table does, unless it is stripped.
 */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Whether a loaded object holds an interpreter. Quick for nearly all that do not. */
bool embedded_is_in(const struct link_map *object);

/* Reads the object's symbol table, inside runtime_call(). False if that names no interpreter. */
bool embedded_open(const struct link_map *object);

/* A symbol of the object that was last opened. NULL if it has none, or for any other object. */
void *embedded_find(const struct link_map *object, const char *name);

/* That object has been unloaded. */
void embedded_close(void);
