/*
 * Gives each code object its handle. The handle is stored in the object, because the address of a
 * freed object may be reused. Call these functions with the GIL held.
 */
#pragma once

#include "libmcount/core/thread.h"
#include "libmcount/cpython/api.h"

/* Functions with any of these flags go through hooks_enter_slowly() and hooks_exit_with(). */
#define HANDLE_LOOKED_INTO (HANDLE_ACTS | HANDLE_RUNS_THREAD | HANDLE_RENAMES_THREAD)

/* With any of these, an entry cannot take hooks_try_enter(). */
#define HANDLE_NOT_PLAIN (HANDLE_LOOKED_INTO | HANDLE_SITED)

/* Stored in place of a handle for the xtrace package's own wrappers, which are never recorded. */
#define CODE_SILENT ((uintptr_t)2)

/* What co_extra points at, from 3.7. */
struct code_extras {
	ssize_t count;
	uintptr_t items[];
};

/* Prepares a new interpreter. */
bool code_setup(void);

/* Prepares a subinterpreter. False if another tool has taken our co_extra index there. */
bool code_extend(void);

/* From now on, callers_forget_code() hears of each code object that is freed. */
void code_watch_frees(void);

/* The value stored with a code object: 0, a handle (odd), CODE_SILENT or a struct qualname *. */
uintptr_t code_get_slowly(PyObject *code);
void code_set(PyObject *code, uintptr_t value);

/* As code_get(), from 3.7. */
ALWAYS_INLINE uintptr_t code_get_extra(PyObject *code)
{
	const struct code_extras *extras =
		PY_FIELD(const struct code_extras *, code, python.layout.code_extra);

	return likely(extras && python.extra_index < extras->count)
		       ? extras->items[python.extra_index]
		       : 0;
}

ALWAYS_INLINE uintptr_t code_get(PyObject *code)
{
	return likely(python.layout.code_extra) ? code_get_extra(code) : code_get_slowly(code);
}

static inline int code_flags(PyObject *code)
{
	return PY_FIELD(int, code, python.layout.code_flags);
}

/* The number of its positional parameters. */
static inline int code_argument_count(PyObject *code)
{
	return PY_FIELD(int, code, python.layout.code_argcount);
}

ALWAYS_INLINE bool code_is_handle(uintptr_t value)
{
	return value & FRAME_PYTHON;
}

/*
 * Returns the code's handle, which is made and logged if need be, or 0 if it is not recorded.
 * Identical code objects share a handle. `frame` is the frame hook's, not yet run, or NULL.
 *
 * The caller must hold no reference of its own to the code, or a generated method would seem to be
 * shared, and not be named after its class.
 */
handle_t code_handle_entering(PyObject *code, PyObject *globals, PyObject *frame);

static inline handle_t code_handle(PyObject *code, PyObject *globals)
{
	return code_handle_entering(code, globals, NULL);
}

/* The name of the module that code runs in, malloc'd. NULL if memory ran out. */
char *code_module(PyObject *code, PyObject *globals);
