/*
 * Finding exported symbols in the loaded objects. dlsym would do, but it allocates, changes what
 * dlerror returns, cannot see RTLD_LOCAL objects, and is among the functions that we wrap.
 *
 * These walk the loader's list without its lock: call them from a constructor or while it loads a
 * library, or for symbols of objects that were there from the start.
 */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* The executable, which heads the list. */
const struct link_map *lookup_first_object(void);

/* Whether the runtime comes after libc, and so hides none of its functions. */
bool lookup_is_late(void);

/* One of the runtime's own exports, or NULL. */
void *lookup_own(const char *name);

/* The default version of a symbol that the object itself defines, or NULL. */
void *lookup_in(const struct link_map *object, const char *name);

/* Makes the loader give `function` for that symbol from now on. What is bound stays as it is. */
bool lookup_redirect(const struct link_map *object, const char *name, void *function);

/* The same for every function, in every version, for which `choose` does not return NULL. */
bool lookup_redirect_each(const struct link_map *object,
			  void *(*choose)(const char *name, uintptr_t address));

void *lookup_anywhere(const char *name);

/* The definition that the runtime's own stands in for. `*cache` keeps the answer. */
void *lookup_next(void **cache, const char *name);

/* Also makes the loader give `wrapper` to whoever asks that definition's own object for it. */
bool lookup_cover_next(void **cache, const char *name, void *wrapper);

/* Whether the object needs a symbol from elsewhere that begins so. */
bool lookup_imports(const struct link_map *object, const char *prefix);

/* Calls `visit` with each word into which the loader puts a symbol that the object needs. */
void lookup_each_binding(const struct link_map *object,
			 void (*visit)(const char *name, uintptr_t *place));

/* The best name under which the object exports the function at an address, or NULL. */
const char *lookup_name(const struct dl_phdr_info *object, uintptr_t address);

/* The name that a library has for itself, or NULL. */
const char *lookup_soname(const struct link_map *object);

/* Enough of a link map for the functions here, from the loader's other description. */
struct link_map lookup_link_map(const struct dl_phdr_info *object);

/* Call once, from a constructor, before lookup_holder(). */
void lookup_setup(void);

/* Describes the object that holds an address. From glibc 2.35 it is safe anywhere. */
bool lookup_holder(uintptr_t address, struct dl_phdr_info *object);

/* The object's loaded segment that holds an address, or NULL. */
const ElfW(Phdr) * lookup_segment(const struct dl_phdr_info *object, uintptr_t address);
