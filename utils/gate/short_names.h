/*
 * The short names by which a baseline's tests refer to functions. A short name is the end of a
 * listed function's name, from a dot on. It means the function of that name in the caller's scope,
 * or else the only one that ends so.
 */
#pragma once

#include "utils/base/map.h"

/* Starts zeroed. */
struct short_names {
	struct intern listed;
	MAP(const char *) endings; /* the name that has each, or NULL if several do */
};

/* The length of the name's module or class, without the dot after it. It may be 0. */
size_t short_names_scope(const char *name);

void short_names_add(struct short_names *names, const char *name);

/* The full name, or NULL if no one function is meant. It lasts as long as `names`. */
const char *short_names_expand(const struct short_names *names, const char *caller,
			       const char *ending);

/* The shortest ending of `name` that expands to it, or NULL. */
const char *short_names_shorten(const struct short_names *names, const char *caller,
				const char *name);

void short_names_free(struct short_names *names);
