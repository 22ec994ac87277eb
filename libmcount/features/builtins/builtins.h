/*
 * Tracing the C functions that Python can call, under their Python names.
 *
 *   libraries.c  hooks the methods that a binary's file shows, as it is loaded
 *   discover.c   hooks those that only appear as types and objects are made
 *   callables.c  keeps what is hooked
 *   choose.c     decides, at each call, which function of the trace it is
 *   names.c      works out that function's name from live objects
 *
 * Code is changed with the interpreter's lock held or before any of the binary has run, so no
 * thread is inside the bytes that change.
 */
#pragma once

#include "libmcount/native/functions.h"

/* An interpreter is starting. Its lock is held, and nothing has hashed a builtin yet. */
void builtins_begin(void);

/* The program is about to run. */
void builtins_end_startup(void);

/* The interpreter has ended, and another may start. */
void builtins_end(void);

/* The library that holds this address has been loaded, and none of its code has run. */
void builtins_on_load(uintptr_t address);

/* The handle for this call of a function that has HANDLE_ASK. It may be HANDLE_SILENT. */
handle_t builtins_choose(const uintptr_t *slot, uintptr_t pc);

/* Whether a call with HANDLE_BUILTIN is one of the interpreter's chores, not the program's. */
bool builtins_hides(const struct thread *thread, handle_t handle);

/* Takes the result of a FRAME_CALLABLE function. */
void builtins_adopt(void *object);

/* The rest are for use inside runtime_call(). */

/* A module of C has made all its objects. The interpreter's lock is held. */
void builtins_take_module(void *module);

/* After a pause, in which no result was adopted. The interpreter's lock is held. */
void builtins_catch_up(void);

/* Takes the patches out, or puts them back. No other thread may be running Python. */
void builtins_set_patched(bool patched);

/* While the hooks are off, a binary or a module comes by unseen. */
void builtins_note_unseen(void);
bool builtins_has_unseen(void);

/* Hooks what a running interpreter has loaded unseen. No other thread may be running Python. */
void builtins_find_unseen(void);

/* Objects may have been freed while the hooks were off, and their addresses used again. */
void builtins_forget_subjects(void);

/* Whether an address is in an instrumented function that is recorded by its Python name instead. */
bool builtins_cover(const struct module *module, uintptr_t address);

void builtins_forget_range(uintptr_t start, uintptr_t end);
