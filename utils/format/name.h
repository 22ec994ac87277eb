/* The name under which a Python function is shown, and so the one that patterns match. */
#pragma once

#include <stdbool.h>

#define NAME_MAIN_MODULE "__main__"
#define NAME_IMPORT "<import>"

/* Returns a malloc'd string, or NULL if memory ran out. */
char *name_compose(const char *module, const char *qualname, const char *file);

/* Whether the module is the import machinery, whose runs of frames show as one NAME_IMPORT. */
bool name_is_import(const char *module);
