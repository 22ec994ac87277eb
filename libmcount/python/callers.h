/*
 * The Python line that is making a call; see core/sites.h. The key to a site is the calling frame's
 * code and position as the frame has them, so only the first call from there works out a line.
 * No frame object is made.
 */
#pragma once

#include "libmcount/core/sites.h"
#include "libmcount/cpython/api.h"
#include "libmcount/os/address_map.h"

extern struct address_map callers_known __attribute__((visibility("hidden")));

/* In that map: the frame has no line of the program's, so the one outside it is the caller. */
#define CALLERS_PASS ((uint64_t)1 << 32)

/* From 3.12, the interpreter links a frame that runs nothing wherever C calls Python. */
ALWAYS_INLINE bool callers_is_entry_frame(PyObject *frame)
{
	return python.layout.frame_owner &&
	       PY_FIELD(uint8_t, frame, python.layout.frame_owner) >= FRAME_OWNER_IS_C;
}

ALWAYS_INLINE uintptr_t callers_key(PyObject *frame, handle_t callee)
{
	const struct python_layout *layout = &python.layout;

	return sites_key(PY_FIELD(uintptr_t, frame, layout->frame_code),
			 layout->version >= PY(3, 11)
				 ? PY_FIELD(uintptr_t, frame, layout->frame_position)
				 : PY_FIELD(uint32_t, frame, layout->frame_position),
			 callee);
}

/* The site of a call that `frame`, which may be NULL, is making. 0 if it is not at hand. */
ALWAYS_INLINE uint32_t callers_guess(PyObject *frame, handle_t callee)
{
	for (; likely(frame); frame = python_outer_frame(frame)) {
		if (callers_is_entry_frame(frame))
			continue;

		uint64_t site = address_map_get(&callers_known, callers_key(frame, callee));

		if (likely(site != CALLERS_PASS))
			return (uint32_t)site;
	}
	return event_operand(callee);
}

/* As callers_guess(), but never 0. Needs the GIL. */
uint32_t callers_find(PyObject *frame, handle_t callee);

/* The frame that has called the running one, if that runs `code`. Else NULL. */
PyObject *callers_of_running(PyObject *thread_state, PyObject *code);

/*
 * As callers_guess() and callers_find(), for a C function. The thread need not hold the GIL. The
 * first calls the interpreter only for a builtin, and the second keeps the vector registers.
 */
uint32_t callers_guess_running(const struct thread *thread, handle_t callee);
uint32_t callers_find_running(handle_t callee);

/* False for a frame that has not begun, and for the shim of __init__. Python's f_back skips both.
 */
bool callers_has_begun(PyObject *frame);

/* Stores in `callers_known` for as long as the code lives. For use inside runtime_call(). */
void callers_remember(PyObject *code, uintptr_t key, uint64_t site);

/* A code object is being freed, and another may get its address. */
void callers_forget_code(PyObject *code);

/* The interpreter has ended, and not freed all of its code. */
void callers_forget_all(void);
