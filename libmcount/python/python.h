/* Finding a CPython in this process, and getting control of it. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Looks through the loaded objects. Call it from a constructor, or while a library is loading. */
void python_look(void);

/*
 * Looks in a newly loaded object for a virtual machine, and for an interpreter that is not
 * exported. For use inside runtime_call(), with the loader's own link map, at the same times as
 * python_look().
 */
void python_note_library(const struct link_map *library);

/* Call after dlclose: the interpreter may be gone, and may come back. */
void python_forget_unloaded(void);

/* Finds the running interpreter's functions, unless that is done. False if it is not known. */
bool python_find(void);

/* For a thread that has an interpreter's lock: whether that is the main interpreter. */
bool python_is_in_main(void);

/* Whether the calling thread has the lock of the interpreter that is traced, past its start-up. */
bool python_is_at_hand(void);

/* Has the main thread call a function soon, if there is an interpreter that is traced. */
void python_call_soon(int (*function)(void *));

/* The rest run inside objects_call(). */

/* Hooks a running interpreter, unless that is done. False if it has no room for function ids. */
bool python_join(void);

/* Takes the hook out, where it can be put back, or puts it back. Returns whether it did. */
bool python_set_hooked(bool wanted);
