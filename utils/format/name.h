/*
 * The name under which a Python function is shown, and so the one that patterns match.
 *
 * Where a function of any kind has a better name than the first release gave it, the trace has that
 * **former name** too. Patterns match either, and an older baseline is judged by
 * it.
 *
 * Where a package exports a function from another module than the one that defines it, the trace
 * has that **public name** too. Patterns match it and views show it, but baselines keep to the
 * name.
 */
#pragma once

#include <stdbool.h>

#define NAME_API_MODULE "xtrace._api" /* its thin wrappers are never shown */
#define NAME_MAIN_MODULE "__main__"
#define NAME_BUILTINS_MODULE "builtins"
#define NAME_IMPORT "<import>"

/* With a function's name: what stands in for its calls that --keep-slow has dropped. */
#define NAME_DROPPED "<dropped:%s>"

/* From Python 3, each import is a call of this function. The runtime records its first argument. */
#define NAME_IMPORTER_MODULE "importlib._bootstrap"
#define NAME_IMPORTER "_find_and_load"

/* The qualified names of a module's body, and of other code that exec() or eval() runs. */
#define NAME_BODY "<module>"
#define NAME_STRING "<string>"

/* Returns a malloc'd string, or NULL if memory ran out. */
char *name_compose(const char *module, const char *qualname, const char *file);

/* Whether the qualified name is NAME_BODY or NAME_STRING. */
bool name_is_top_level(const char *qualname);

/* Cython calls each form of a fused function __pyx_fuse_0_1NAME or the like. This gives NAME. */
const char *name_unfused(const char *name);

/* Orders the names of one function: public ones first, and then short ones. */
int name_compare_aliases(const char *left, const char *right);

/* Whether any part of a dotted name begins with an underscore. */
bool name_is_private(const char *dotted);

/* Whether the module is the import machinery, whose runs of frames show as one NAME_IMPORT. */
bool name_is_import(const char *module);

/* Whether a builtin that the import machinery calls is part of it: all but the module runners. */
bool name_joins_import(const char *module, const char *qualname);
