/*
 * Finds exported symbols in the loaded objects. We avoid dlsym because it allocates, changes what
 * dlerror returns, cannot see RTLD_LOCAL objects, and is among the functions that we wrap.
 *
 * These functions walk the loader's list without its lock. Call them from a constructor or while a
 * library is being loaded, or for symbols of objects that were there from the start.
 */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* The executable, which heads the list. */
const struct link_map *lookup_first_object(void);

/* Whether the runtime was loaded after libc, so that its exports do not override libc's. */
bool lookup_is_late(void);

/* One of the runtime's own exports, or NULL. */
void *lookup_own(const char *name);

/* The default version of a symbol that the object itself defines, or NULL. */
void *lookup_in(const struct link_map *object, const char *name);

/* Makes the loader resolve `name` to `function` from now on. Existing bindings do not change. */
bool lookup_redirect(const struct link_map *object, const char *name, void *function);

/* Redirects every symbol, in every version, for which `choose` returns a replacement. */
bool lookup_redirect_each(const struct link_map *object,
			  void *(*choose)(const char *name, uintptr_t address));

void *lookup_anywhere(const char *name);

/* Returns the definition of `name` that the runtime's wrapper hides, and keeps it in `*cache`. */
void *lookup_next(void **cache, const char *name);

/* Calls lookup_next(), and redirects that definition to `wrapper` in the object that has it. */
bool lookup_cover_next(void **cache, const char *name, void *wrapper);

/* Whether the object imports a symbol whose name begins with `prefix`. */
bool lookup_imports(const struct link_map *object, const char *prefix);

/* Calls `visit` with each word that the loader fills with the address of an imported symbol. */
void lookup_each_binding(const struct link_map *object,
			 void (*visit)(const char *name, uintptr_t *place));

/* The same for every word that names a symbol: also the object's own, and pointers in its data. */
void lookup_each_reference(const struct link_map *object,
			   void (*visit)(const char *name, uintptr_t *place));

/* The best name under which the object exports the function at an address, or NULL. */
const char *lookup_name(const struct dl_phdr_info *object, uintptr_t address);

/* Returns the library's DT_SONAME, or NULL. */
const char *lookup_soname(const struct link_map *object);

/* Builds as much of a link map as the functions here need. */
struct link_map lookup_link_map(const struct dl_phdr_info *object);

/* Call once, from a constructor, before lookup_holder(). */
void lookup_setup(void);

/* Describes the object that holds an address. From glibc 2.35 it is safe anywhere. */
bool lookup_holder(uintptr_t address, struct dl_phdr_info *object);

/* The object's loaded segment that holds an address, or NULL. */
const ElfW(Phdr) * lookup_segment(const struct dl_phdr_info *object, uintptr_t address);
