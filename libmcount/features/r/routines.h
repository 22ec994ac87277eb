/*
 * The native routines that .Call, .External, .C and .Fortran reach. R finds each in a table that
 * its library has registered, or else with dlsym. Either way it is given a thunk in the routine's
 * place, so no code is patched, and the calls that C makes to the same function are not recorded.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct r_library;

/* Whether R is starting up, and its calls are to be left out. */
extern bool r_is_starting __attribute__((visibility("hidden")));

/* The functions that the two hooks stand in for. */
extern int (*r_original_register)(struct r_library *library, const void *c, const void *call,
				  const void *fortran, const void *external);
extern void *(*r_original_dlsym)(void *handle, const char *name);

int r_on_register(struct r_library *library, const void *c, const void *call, const void *fortran,
		  const void *external);
void *r_on_dlsym(void *handle, const char *name);

/* R may have loaded packages unseen, which r_routines_catch_up() is to look for. */
void r_routines_note_unseen(void);

/* For a hook in R's thread, where R's objects may be read. */
void r_routines_catch_up(void);

/* These two run inside runtime_call(). */
void r_routines_forget_handles(void);
void r_routines_forget_range(uintptr_t start, uintptr_t end);
