/* The hooks for functions that are patched or built with -pg, which exit through a return stub. */
#include "libmcount/code/modules.h"
#include "libmcount/code/stubs.h"
#include "libmcount/core/pause.h"
#include "libmcount/core/regions.h"
#include "libmcount/core/rseq.h"
#include "libmcount/core/stale_frames.h"
#include "libmcount/core/triggers.h"
#include "libmcount/native/callers.h"
#include "libmcount/native/functions.h"
#include "libmcount/native/native.h"
#include "libmcount/native/recent.h"
#include "libmcount/values/native.h"

/*
 * A tail call is shown inside the function that made it. A chain of tail calls can be endless
 * without using stack, so from this length on, each replaces the one before.
 */
#define MAX_TAIL_CALLS 256

bool native_is_dormant;
struct native_actions native_actions;

static void limit_tail_calls(struct thread *thread, const uintptr_t *slot)
{
	uint32_t depth = thread_depth(thread);

	if (depth > MAX_TAIL_CALLS &&
	    thread->frames[depth - MAX_TAIL_CALLS].position == arch_position(slot) &&
	    thread->frames[depth].position == arch_position(slot))
		thread_exit(thread, EVENT_RETURN);
}

static bool is_unwanted(const struct thread *thread, const uintptr_t *slot, uintptr_t pc,
			handle_t handle)
{
	if (handle & HANDLE_BUILTIN)
		return native_actions.hides(thread, handle);

	/* The runtime's own calls to the interpreter and to libc are not the program's. */
	if (runtime_contains(*slot))
		return !native_actions.is_relayed(pc, handle & HANDLE_FROM_OUTSIDE);
	return (handle & HANDLE_FROM_OUTSIDE) &&
	       modules_known(functions_caller(thread, slot)) == modules_known(pc);
}

ALWAYS_INLINE bool is_paused_for(handle_t handle)
{
	return pause_matters(PAUSE_MISSED_NATIVE | PAUSE_MISSED_PYTHON) &&
	       (pause_is_settled() ||
		(handle & HANDLE_BUILTIN ? native_actions.is_paused() : pause_holds()));
}

/* Reads the values before the entry is timed, so that their cost is not charged to the function. */
__attribute__((noinline)) static bool enter_with_values(struct thread *thread, uintptr_t *slot,
							uintptr_t pc, handle_t handle,
							uint32_t from, const uintptr_t *saved)
{
	bool is_builtin = (handle & FRAME_TYPES) != FRAME_STUB;
	unsigned wanted = values_wanted(thread, handle);
	AUTO(values_end) struct values arguments;
	struct values callers;

	values_begin(&arguments);
	values_begin(&callers);
	if (wanted & SELECT_BACKTRACE)
		native_actions.take_backtrace(&callers, thread, (const void *)arch_position(slot));
	if (is_builtin && (wanted & SELECT_ARGUMENTS))
		native_actions.add_arguments(&arguments, slot, pc);
	else if (wanted & SELECT_ARGUMENTS)
		values_add_native_arguments(&arguments, handle, slot, saved);
	if (!thread_enter_from(thread, handle, from, EVENT_CALL, arch_position(slot)))
		return false;
	if (wanted & SELECT_ARGUMENTS)
		values_write(thread, NOTE_ARGUMENTS, &arguments);
	values_write(thread, NOTE_BACKTRACE, &callers);
	if (wanted & SELECT_RESULT)
		thread_top(thread, thread_state(thread))->selection |=
			SELECTION_RESULT |
			(is_builtin && native_actions.is_wary(pc) ? SELECTION_WARY : 0);
	return true;
}

/* How a function was entered. Only a trampoline can go on through a paired stub. */
struct site {
	uintptr_t *slot;
	uintptr_t pc;
	struct arch_site_registers registers;
	bool to_pair;
};

/* Returns the function's handle, for which `handle` may be 0. */
static handle_t meet_triggers(const struct site *site, handle_t handle)
{
	struct thread *thread = !handle || triggers_of(handle) ? thread_attach() : NULL;

	if (thread && !handle)
		handle = functions_add(thread, site->pc, 0);
	if (thread && !(handle & HANDLE_SILENT) && triggers_of(handle) &&
	    !is_unwanted(thread, site->slot, site->pc, handle))
		triggers_meet(handle);
	return handle;
}

/* These return the stub that they have put in the slot, or 0. */

__attribute__((noinline)) static uintptr_t enter_slowly(const struct site *site, handle_t handle)
{
	uintptr_t *slot = site->slot, pc = site->pc, stub = 0;

	if (!recording_has_begun() && !runtime_start_for_call())
		return 0;
	pause_notice();
	if (triggers_are_watching())
		handle = meet_triggers(site, handle);

	struct thread *thread = is_paused_for(handle) ? NULL : thread_attach();
	if (thread && !handle)
		handle = functions_add(thread, pc, 0);
	if (!thread || !handle || (handle & HANDLE_SILENT))
		return 0;
	if (handle & HANDLE_UNUSUAL)
		slot = arch_site_return_slot(pc, slot, site->registers);
	if (is_unwanted(thread, slot, pc, handle))
		return 0;

	uintptr_t return_address = *slot;

	if (arch_is_stub(return_address)) {
		stale_close(thread, arch_position(slot) - 1);
		limit_tail_calls(thread, slot);
	} else {
		stub = stubs_find(return_address, site->to_pair);
		if (!stub) {
			rseq_check_caller(thread, return_address);
			stub = stubs_add(return_address, site->to_pair);
		}
		if (!stub)
			return 0;
		stale_close(thread, arch_position(slot));
		*slot = stub;
	}

	uint32_t from = native_caller_find(thread, handle, return_address, arch_position(slot));

	if (handle & HANDLE_ACTS
		    ? enter_with_values(thread, slot, pc, handle, from, site->registers.saved)
		    : thread_enter_from(thread, handle, from, EVENT_CALL, arch_position(slot)))
		return stub;
	*slot = return_address;
	return 0;
}

ALWAYS_INLINE uintptr_t try_enter(uintptr_t *slot, handle_t handle, bool to_pair, bool is_sited)
{
	struct thread *thread = thread_current;
	uint64_t state = thread_state(thread);
	const struct frame *top = thread_top(thread, state);

	if (unlikely(handle & HANDLE_SPECIAL & ~(is_sited ? HANDLE_SITED : 0)) ||
	    (unlikely(!(uint32_t)state) && (handle & HANDLE_BUILTIN)) ||
	    unlikely(!stale_is_ruled_out(top, arch_position(slot))))
		return 0;

	uintptr_t stub = stubs_guess(*slot, to_pair);

	if (unlikely(!stub))
		return 0;

	uint32_t from =
		is_sited ? native_caller_guess(thread, handle, *slot, arch_position(slot)) : 0;

	/* Set the stub first, or a signal handler could take the new frame for unwound. */
	*slot = stub;
	if (is_sited ? thread_try_enter_from(thread, state, handle, from, NULL, EVENT_CALL,
					     arch_position(slot))
		     : thread_try_enter(thread, state, handle, EVENT_CALL, arch_position(slot)))
		return stub;
	*slot = *arch_stub_target(stub);
	return 0;
}

__attribute__((noinline)) static uintptr_t try_enter_sited(uintptr_t *slot, handle_t handle,
							   bool to_pair)
{
	return try_enter(slot, handle, to_pair, true);
}

ALWAYS_INLINE bool may_start(handle_t handle)
{
	return unlikely(recording.has_start) && (!handle || (handle & HANDLE_ACTS));
}

uintptr_t native_enter(uintptr_t *slot, uintptr_t pc, struct arch_site_registers registers,
		       bool to_pair)
{
	bool has_begun = recording_has_begun();
	handle_t handle = likely(has_begun) ? address_map_get(&functions_known, pc) : 0;

	if ((handle & (HANDLE_ASK | HANDLE_BUILTIN)) && (pause_missed & PAUSE_OWN_CALL))
		return 0;
	if (handle & HANDLE_ASK)
		handle = native_actions.choose(slot, pc);
	else if (handle)
		recent_note(pc, handle);
	if ((handle & HANDLE_SILENT) ||
	    (likely(has_begun) && is_paused_for(handle) && !may_start(handle)))
		return 0;

	uintptr_t stub = likely(handle) ? try_enter(slot, handle, to_pair, false) : 0;

	if (unlikely(!stub) && (handle & HANDLE_SITED))
		stub = try_enter_sited(slot, handle, to_pair);
	return likely(stub) ? stub
			    : enter_slowly(&(struct site){ slot, pc, registers, to_pair }, handle);
}

static bool returns_by(const struct frame *frame, uintptr_t position)
{
	return frame->position == position && (frame->function & FRAME_STUB);
}

ALWAYS_INLINE enum event_kind exit_kind(const struct frame *frame, const uintptr_t *slot)
{
	unsigned type = frame->function & FRAME_TYPES;
	uintptr_t result = arch_result(slot);

	if (type == FRAME_STUB)
		return EVENT_RETURN;

	return (type == FRAME_STATUS ? (int)result < 0 : !result) ? EVENT_RAISE : EVENT_RETURN;
}

__attribute__((noinline)) static void write_result(struct thread *thread, const uintptr_t *slot)
{
	const struct frame *top = thread_top(thread, thread_state(thread));
	AUTO(values_end) struct values result;

	values_begin(&result);
	if ((top->function & FRAME_TYPES) == FRAME_STUB)
		values_add_native_result(&result, top->function, slot);
	else
		native_actions.add_result(&result, slot, top);
	values_write(thread, NOTE_RESULT, &result);
}

/* `has_result` is false for functions that are made to end early. */
__attribute__((noinline)) static void exit_slowly(const uintptr_t *slot, bool has_result)
{
	struct thread *thread = pause_skips_native() ? NULL : thread_attach();

	if (!thread)
		return;

	uint32_t depth = thread_depth(thread);
	uintptr_t position = arch_position(slot);

	while (depth && !returns_by(&thread->frames[depth], position))
		depth--;
	if (!depth) {
		stale_note_stray_exit(thread);
		return;
	}

	struct regions open;

	regions_lift(thread, depth, &open);
	stale_close_inside(thread, depth);
	for (const struct frame *top;
	     returns_by(top = thread_top(thread, thread_state(thread)), position);) {
		if (has_result && (top->function & FRAME_TYPES) == FRAME_CALLABLE &&
		    arch_result(slot))
			native_actions.adopt((void *)arch_result(slot));
		if (has_result && (top->selection & SELECTION_RESULT))
			write_result(thread, slot);
		thread_exit(thread, has_result ? exit_kind(top, slot) : EVENT_RETURN);
	}
	stale_close_ended(thread);
	regions_put_back(thread, &open);
}

void native_exit(uintptr_t *slot)
{
	struct thread *thread = thread_current;
	uint64_t state = thread_state(thread);
	const struct frame *top = thread_top(thread, state);

	/* After a tail call, the frame below has the same position, and ends too. */
	if (unlikely(pause_matters(PAUSE_MISSED_NATIVE) || !returns_by(top, arch_position(slot)) ||
		     (top->function & FRAME_TYPES) == FRAME_CALLABLE ||
		     (top->selection & (SELECTION_RESULT | SELECTION_ENDS)) ||
		     top[-1].position == arch_position(slot) ||
		     !thread_try_exit(thread, state, exit_kind(top, slot))))
		exit_slowly(slot, true);
}

/* A thread that is made to exit, as a daemon thread is, abandons its Python calls: none raises. */
static enum event_kind unwinding_kind(const struct frame *frame, _Unwind_Action actions)
{
	bool is_python = frame->function & FRAME_STUB
				 ? (frame->function & FRAME_TYPES) != FRAME_STUB
				 : frame->function & FRAME_PYTHON;

	return is_python && (actions & _UA_FORCE_UNWIND) ? EVENT_ABANDON : EVENT_RAISE;
}

_Unwind_Reason_Code native_unwind(int version UNUSED, _Unwind_Action actions)
{
	struct thread *thread = actions & _UA_CLEANUP_PHASE ? thread_attach() : NULL;
	uint32_t depth = thread ? thread_depth(thread) : 0;

	while (depth && !(thread->frames[depth].function & FRAME_STUB))
		depth--;
	if (depth) {
		uintptr_t position = thread->frames[depth].position;

		while (returns_by(&thread->frames[depth], position))
			depth--;
		while (thread_depth(thread) > depth)
			thread_exit(thread, unwinding_kind(thread_top(thread, thread_state(thread)),
							   actions));
	}
	return _URC_CONTINUE_UNWIND;
}

void native_release_slot(uintptr_t *slot)
{
	if (arch_is_stub(*slot)) {
		exit_slowly(slot, false);
		*slot = *arch_stub_target(*slot);
	}
}
