/*
 * Tracing the C functions that Python can call, under their Python names.
 *
 *   libraries.c  hooks the methods that a binary's file shows, as it is loaded
 *   discover.c   hooks those that only appear as types and objects are made
 *   search.c     hooks those that a running interpreter has already
 *   arrays.c     hooks the indexing of array types
 *   compiled.c   hooks the functions that Nuitka has compiled
 *   callables.c  keeps what is hooked
 *   choose.c     decides, at each call, which function of the trace it is
 *   names.c      works out that function's name from live objects
 *
 * Code is changed with the GIL held or before any of the binary has run, so no thread is inside
 * the bytes that change.
 */
#pragma once

#include "libmcount/native/functions.h"

/* Call as an interpreter starts, with the GIL held, before anything has hashed a builtin. */
void builtins_begin(void);

/* Hooks what start-up has imported. Call this when the program is about to run. */
void builtins_end_startup(void);

/* Call this when the interpreter has ended. Another may start later. */
void builtins_end(void);

/* Hooks the newly loaded library that holds this address, before any of its code has run. */
void builtins_on_load(uintptr_t address);

/* The handle for this call of a function that has HANDLE_ASK. It may be HANDLE_SILENT. */
handle_t builtins_choose(const uintptr_t *slot, uintptr_t pc);

/* Whether a call with HANDLE_BUILTIN is the interpreter's own start-up or shutdown work. */
bool builtins_hides(const struct thread *thread, handle_t handle);

/* Hooks the callable object that a FRAME_CALLABLE function has returned. */
void builtins_adopt(void *object);

/* Call this with the GIL, whenever an import may have ended. */
void builtins_end_import(void);

/* The rest are for use inside runtime_call(). */

/* Hooks the objects of a C module that has just been run. Needs the GIL. */
void builtins_take_module(void *module);

/* Hooks the objects that builtins_adopt() missed during a pause. Needs the GIL. */
void builtins_catch_up(void);

/* Takes the patches out, or puts them back. No other thread may be running Python. */
void builtins_set_patched(bool patched);

/* Has builtins_find_unseen() put the patches back, in place of builtins_set_patched(). */
void builtins_note_lifted(void);

/* Notes that a binary or a module may have been loaded while the hooks were off. */
void builtins_note_unseen(void);
bool builtins_has_unseen(void);

#define BUILTINS_NO_HURRY UINT64_MAX

/*
 * Hooks what a running interpreter has loaded unseen. No other thread may be running Python.
 * Returns false if CLOCK_MONOTONIC has reached `until` first. The next call goes on from there.
 */
bool builtins_find_unseen(uint64_t until);

/* Asks for a search if the patches are not back yet, as the import's types were made unseen. */
void builtins_note_import(void);

/* Lets go of an unfinished search's objects. The next search begins anew. Needs the GIL. */
void builtins_abandon_search(void);

/* Drops an unfinished search, whose objects have ended with their interpreter. */
void builtins_forget_search(void);

/* Makes each function's next call take the slow path, where its handle is looked up again. */
void builtins_forget_handles(void);

/* The same, for a recording that has other settings than the last. */
void builtins_change_settings(void);

/* Drops the handles kept by object, whose addresses may have been reused while unhooked. */
void builtins_forget_subjects(void);

/* Whether an address is in an instrumented function that is recorded by its Python name instead. */
bool builtins_cover(const struct module *module, uintptr_t address);

void builtins_forget_range(uintptr_t start, uintptr_t end);
