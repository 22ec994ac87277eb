/* Finding a CPython in this process, and getting control of it. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Looks through the loaded objects. Call it from a constructor, or while a library is loading. */
void python_look(void);

/* Prepares for an interpreter that may start during a block. Call it inside modules_hold(). */
void python_expect(void);

/*
 * Checks whether a newly loaded object is a virtual machine, or holds an unexported interpreter.
 * Call it when python_look() may be called, inside runtime_call(), with the loader's own link map.
 */
void python_note_library(const struct link_map *library);

/* Call after dlclose, which may have unloaded the interpreter. It may be loaded again later. */
void python_forget_unloaded(void);

/* Binds the running interpreter's functions, unless that is done. False for an unknown release. */
bool python_find(void);

/* Whether there is a running interpreter that has been given hooks. */
bool python_is_traced(void);

/* Whether the calling thread, which must hold a GIL, runs in the main interpreter. */
bool python_is_in_main(void);

/* Whether the calling thread holds the traced interpreter's GIL, and start-up is over. */
bool python_is_at_hand(void);

/* Has the main thread call a function soon, if there is an interpreter that is traced. */
void python_call_soon(int (*function)(void *));

/* The rest run inside objects_call(). */

/* Hooks a running interpreter as a recording begins. Returns NULL, or why it cannot. */
const char *python_join(void);

/* Takes the hook out, if it can be put back later, or puts it back. */
void python_set_hooked(bool wanted);
