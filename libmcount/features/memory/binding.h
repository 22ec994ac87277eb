/*
 * Puts wrappers in the place of exported functions. The runtime exports none of them, which would
 * cost every recording a call. Instead a function's own symbol is aimed at its wrapper, for
 * whatever the loader binds later, and so is each word that the loader has filled in already.
 *
 * For use inside modules_hold().
 */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

/* A table of these ends with a row of zeros. */
struct binding {
	const char *name;
	void *wrapper;
	void **real; /* set before the wrapper can be called, and never cleared */
	bool is_bound;
};

#define BINDING_ROW(name) { #name, (void *)on_##name, (void **)&real_##name, false },

/* The first object that defines a symbol, or NULL. */
const struct link_map *binding_find_definer(const char *name);

/* Redirects the symbols that `object` has, or with NULL the first definition of each. */
void binding_wrap(struct binding *table, const struct link_map *object);
void binding_unwrap(struct binding *table);

/* Call after those: makes every object's references agree with the symbols. */
void binding_update(struct binding *const *tables, size_t count);
