/* What the three Python hooks share: the frame (PEP 523), sys.monitoring and profile hooks. */
#pragma once

#include "libmcount/core/pause.h"
#include "libmcount/core/regions.h"
#include "libmcount/core/stale_frames.h"
#include "libmcount/python/callers.h"
#include "libmcount/python/code.h"
#include "libmcount/values/buffer.h"

/* As struct native_actions in native/native.h, for Python functions. */
struct python_actions {
	void (*enter_sync)(handle_t handle, PyObject *frame);	 /* action.sync */
	void (*exit_sync)(handle_t handle);			 /* action.syncs_at_exit */
	void (*note_record)(PyObject *frame, bool is_exit);	 /* action.logs */
	void (*enter_handoff)(handle_t handle, PyObject *frame); /* action.handoff */
	void (*enter_task)(struct thread *thread, enum event_kind kind,
			   PyObject *frame); /* HANDLE_AWAITS */
	bool (*may_switch_stacks)(void);     /* as greenlets do */

	/*
	 * For action.lines. `follow_frame` may be NULL; the profile hook tells it which frame runs.
	 */
	void (*prepare_lines)(PyObject *code, handle_t handle);
	void (*enter_lines)(struct thread *thread, handle_t handle, enum event_kind kind,
			    PyObject *frame);
	void (*follow_frame)(PyObject *frame);

	void (*take_backtrace)(struct values *frames, struct thread *thread, const uintptr_t *slot);
};

extern struct python_actions python_actions __attribute__((visibility("hidden")));

void frame_hook_install(void);
void frame_hook_restore(void); /* once sys.monitoring has ended */
void monitor_hook_install(void);
void monitor_hook_remove(void);
void profile_hook_install(void);

/*
 * 3.12's frozen modules outlive an interpreter, stamped with its monitoring version. The next
 * interpreter counts from 0 again and would take them for instrumented, so skip those versions.
 */
void monitor_skip_versions(unsigned earlier_interpreters);

/*
 * From 3.11: records that an exception is leaving a frame at this offset. A signal handler may have
 * raised it just before the frame's start was reported, and then there is nothing to close.
 */
void hooks_unwind(PyObject *code, long offset, PyObject *type);

/*
 * Record an entry or an exit off the hot path. They handle start-up, naming and unwound native
 * frames. Here and below, `frame` is the frame hook's, or NULL under the other hooks.
 */
void hooks_enter_slowly(PyObject *code, PyObject *globals, enum event_kind kind, PyObject *frame);
void hooks_exit_slowly(uintptr_t value, enum event_kind kind, PyObject *frame);

/* As hooks_exit_slowly(). `outcome` is the result, or the exception's type, or NULL if unknown. */
void hooks_exit_with(uintptr_t value, enum event_kind kind, PyObject *frame, PyObject *outcome);

/* Names the calling thread after the threading.Thread that is `self` in an interpreter frame. */
void hooks_name_thread(PyObject *frame);

/* Notes the task and resumes regions, after the entry of a function that has HANDLE_AWAITS. */
void hooks_note_coroutine(uintptr_t value, enum event_kind kind, PyObject *frame);

ALWAYS_INLINE void hooks_entered(uintptr_t value, enum event_kind kind, PyObject *frame)
{
	if (value & HANDLE_AWAITS)
		hooks_note_coroutine(value, kind, frame);
}

ALWAYS_INLINE bool hooks_pause_matters(void)
{
	return pause_matters(PAUSE_MISSED_PYTHON);
}

/* Whether recording is off, so that an entry or exit needs no work at all. */
ALWAYS_INLINE bool hooks_are_idle(void)
{
	return pause_is_settled() && !python.starting;
}

/* In a pause: whether a function must be named, for --start-on or for the code nested in it. */
ALWAYS_INLINE bool hooks_must_name(uintptr_t value)
{
	return recording.has_start ? !handle_is_current(value)
				   : !python.layout.code_qualname && !code_is_handle(value);
}

ALWAYS_INLINE bool hooks_is_ready(uintptr_t value)
{
	return likely(handle_is_current(value)) && likely(!python.starting);
}

/*
 * Whether an entry needs nothing but thread_try_plain_enter(), given that hooks_pause_matters() is
 * false. A hook that leaves all other entries to a separate function has few registers to save.
 */
ALWAYS_INLINE bool hooks_is_plain_entry(const struct thread *thread, uint64_t state,
					uintptr_t value, handle_t unusual_flags)
{
	const struct frame *top = thread_top(thread, state);

	return handle_is_plain(value, unusual_flags) && likely(!python.starting) &&
	       likely(!(top->function & (FRAME_NATIVE | FRAME_DOUBTFUL))) &&
	       thread_caller_is_plain(top);
}

/* The same for an exit and thread_try_exit(). */
ALWAYS_INLINE bool hooks_is_plain_exit(const struct thread *thread, uint64_t state, uintptr_t value)
{
	return hooks_is_ready(value) &&
	       likely(thread_top(thread, state)->function == (uint32_t)value);
}

/*
 * What a frame may keep as its `owner`. The profile hook can be displaced and so miss the frame's
 * exit, after which the state may be freed.
 */
ALWAYS_INLINE PyObject *hooks_owner(PyObject *thread_state)
{
	return python.hook == PYTHON_HOOK_PROFILE ? NULL : thread_state;
}

/* As hooks_try_enter(). If `is_sited`, the value has HANDLE_SITED, and `caller` makes the call. */
ALWAYS_INLINE bool hooks_try_enter_from(bool is_sited, PyObject *owner, PyObject *caller,
					uintptr_t value, enum event_kind kind, uintptr_t position)
{
	if (hooks_pause_matters())
		return hooks_are_idle() && !hooks_must_name(value);

	struct thread *thread = thread_current;
	uint64_t state = thread_state(thread);

	return hooks_is_ready(value) &&
	       likely(stale_is_ruled_out(thread_top(thread, state), arch_stack_pointer())) &&
	       (is_sited ? thread_try_enter_from(
				   thread, state, value,
				   sites_refined(thread, value, callers_guess(caller, value), 0),
				   owner, kind, position)
			 : thread_try_enter(thread, state, value, kind, position));
}

/* `value` is from code_get(). If this returns false, call hooks_enter_slowly(). */
ALWAYS_INLINE bool hooks_try_enter(uintptr_t value, enum event_kind kind, uintptr_t position)
{
	return hooks_try_enter_from(false, NULL, NULL, value, kind, position);
}

bool hooks_try_enter_sited(PyObject *code, uintptr_t value, enum event_kind kind,
			   uintptr_t position);

/* As hooks_try_enter(), for any value, once the frame of `code` is the running one. */
ALWAYS_INLINE bool hooks_try_enter_running(PyObject *code, uintptr_t value, enum event_kind kind,
					   uintptr_t position)
{
	if (likely(!(value & HANDLE_NOT_PLAIN)))
		return hooks_try_enter(value, kind, position);
	return !(value & HANDLE_LOOKED_INTO) && hooks_try_enter_sited(code, value, kind, position);
}

/* If this returns false, call hooks_exit_slowly(). */
ALWAYS_INLINE bool hooks_try_exit(uintptr_t value, enum event_kind kind)
{
	if (hooks_pause_matters())
		return hooks_are_idle();

	struct thread *thread = thread_current;
	uint64_t state = thread_state(thread);

	return hooks_is_plain_exit(thread, state, value) && thread_try_exit(thread, state, kind);
}

ALWAYS_INLINE void hooks_exit_frame(uintptr_t value, enum event_kind kind, PyObject *frame)
{
	if (unlikely(!hooks_try_exit(value, kind)))
		hooks_exit_slowly(value, kind, frame);
}

ALWAYS_INLINE void hooks_exit(uintptr_t value, enum event_kind kind)
{
	hooks_exit_frame(value, kind, NULL);
}

/* Records any function's exit. The two above are for functions without HANDLE_LOOKED_INTO. */
ALWAYS_INLINE void hooks_leave(uintptr_t value, enum event_kind kind, PyObject *frame,
			       PyObject *outcome)
{
	if (unlikely(value & HANDLE_ACTS_AT_EXIT))
		hooks_exit_with(value, kind, frame, outcome);
	else
		hooks_exit_frame(value, kind, frame);
}

/* `offset` is in bytes. From 3.11, a generator that has not begun stands before its RESUME. */
ALWAYS_INLINE enum event_kind hooks_entry_at(PyObject *code, long offset)
{
	return offset <= 2L * PY_FIELD(int, code, python.layout.code_firsttraceable) ? EVENT_CALL
										     : EVENT_RESUME;
}

/* Whether a generator's frame, about to be evaluated, is starting or resuming. */
ALWAYS_INLINE enum event_kind hooks_generator_entry(PyObject *frame, PyObject *code)
{
	const struct python_layout *layout = &python.layout;

	if (layout->version >= PY(3, 11))
		return hooks_entry_at(code, python_frame_offset(frame, code));
	return PY_FIELD(int, frame, layout->frame_position) < 0 ? EVENT_CALL : EVENT_RESUME;
}

/* Whether a generator's frame, which has just given a value, yielded it or returned it. */
ALWAYS_INLINE enum event_kind hooks_generator_exit(PyObject *frame)
{
	const struct python_layout *layout = &python.layout;

	if (layout->version < PY(3, 10))
		return PY_FIELD(void *, frame, layout->frame_state) ? EVENT_SUSPEND : EVENT_RETURN;

	int8_t state = PY_FIELD(int8_t, frame, layout->frame_state);

	return state >= layout->first_suspended && state <= layout->last_suspended ? EVENT_SUSPEND
										   : EVENT_RETURN;
}

/* From 3.11, calling a generator function evaluates a frame just to build the generator. */
ALWAYS_INLINE bool hooks_builds_generator(PyObject *frame)
{
	return python.layout.frame_owner && !PY_FIELD(char, frame, python.layout.frame_owner);
}

/* From 3.14 a frame's references carry tags in their low bits. */
ALWAYS_INLINE PyObject *hooks_untagged(uintptr_t reference)
{
	return (PyObject *)(reference & ~(uintptr_t)3);
}

ALWAYS_INLINE PyObject *hooks_frame_code(PyObject *frame)
{
	return hooks_untagged(PY_FIELD(uintptr_t, frame, python.layout.frame_code));
}

ALWAYS_INLINE PyObject *hooks_frame_globals(PyObject *frame)
{
	return PY_FIELD(PyObject *, frame, python.layout.frame_globals);
}

ALWAYS_INLINE bool hooks_is_generator(PyObject *code)
{
	return PY_FIELD(int, code, python.layout.code_flags) & CODE_IS_GENERATOR;
}
