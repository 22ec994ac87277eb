/* Functions that are patched or built with -pg. They are left through a return stub. */
#include "libmcount/native/functions.h"
#include "libmcount/native/modules.h"
#include "libmcount/native/native.h"
#include "libmcount/native/stubs.h"
#include "libmcount/runtime.h"
#include "libmcount/unwound.h"

/*
 * A tail call is shown inside the function that made it. A chain of them can be endless without
 * using stack, so from this length on each one takes the place of the one before.
 */
#define MAX_TAIL_CALLS 256

static void limit_tail_calls(struct thread *thread, const uintptr_t *slot)
{
	uint32_t depth = thread_depth(thread);

	if (depth > MAX_TAIL_CALLS &&
	    thread->frames[depth - MAX_TAIL_CALLS].position == (uintptr_t)slot &&
	    thread->frames[depth].position == (uintptr_t)slot)
		thread_exit(thread, EVENT_RETURN);
}

/* After a tail call from a traced function, the caller is that function, not the stub's target. */
static bool is_from_inside(const struct thread *thread, const uintptr_t *slot, uintptr_t pc)
{
	if (arch_is_stub(*slot))
		return functions_is_beside(thread_top(thread, thread_state(thread)), pc);
	return modules_known(*slot) == modules_known(pc);
}

__attribute__((noinline)) static void enter_slowly(uintptr_t *slot, uintptr_t pc,
						   struct arch_site_registers registers)
{
	struct thread *thread = thread_attach();

	if (!thread)
		return;

	handle_t handle = address_map_get(&functions_known, pc);

	if (!handle)
		handle = functions_add(thread, pc, 0);
	if (!handle)
		return;
	if (handle & HANDLE_UNUSUAL)
		slot = arch_site_return_slot(pc, slot, registers);

	uintptr_t return_address = *slot;

	/* The runtime's own calls to the interpreter and to libc are not the program's. */
	if (runtime_contains(return_address) ||
	    ((handle & HANDLE_FROM_OUTSIDE) && is_from_inside(thread, slot, pc)))
		return;

	if (arch_is_stub(return_address)) {
		unwound_close(thread, (uintptr_t)slot - 1);
		limit_tail_calls(thread, slot);
	} else {
		uintptr_t stub = address_map_get(&stubs_known, return_address);

		if (!stub)
			stub = stubs_add(return_address);
		if (!stub)
			return;
		unwound_close(thread, (uintptr_t)slot);
		*slot = stub;
	}
	if (!thread_enter(thread, handle, EVENT_CALL, (uintptr_t)slot))
		*slot = return_address;
}

void native_enter(uintptr_t *slot, uintptr_t pc, struct arch_site_registers registers)
{
	if (unlikely(!runtime.control)) {
		enter_slowly(slot, pc, registers);
		return;
	}

	struct thread *thread = thread_current;
	uint64_t state = thread_state(thread);
	handle_t handle = address_map_get(&functions_known, pc);
	uintptr_t stub = address_map_get(&stubs_known, *slot);

	if (likely(handle && !(handle & (HANDLE_UNUSUAL | HANDLE_FROM_OUTSIDE)) && stub &&
		   unwound_is_ruled_out(thread_top(thread, state), (uintptr_t)slot))) {
		/* First, or a signal handler could find the frame open and its slot untouched. */
		*slot = stub;
		if (thread_try_enter(thread, state, handle, EVENT_CALL, (uintptr_t)slot))
			return;
		*slot = *arch_stub_target(stub);
	}
	enter_slowly(slot, pc, registers);
}

static bool returns_by(const struct frame *frame, const uintptr_t *slot)
{
	return frame->position == (uintptr_t)slot && (frame->function & FRAME_STUB);
}

__attribute__((noinline)) static void exit_slowly(const uintptr_t *slot)
{
	struct thread *thread = thread_attach();

	if (!thread)
		return;

	uint32_t depth = thread_depth(thread);

	while (depth && !returns_by(&thread->frames[depth], slot))
		depth--;
	if (!depth) {
		unwound_note_stray_exit(thread);
		return;
	}
	unwound_close_inside(thread, depth);
	while (returns_by(thread_top(thread, thread_state(thread)), slot))
		thread_exit(thread, EVENT_RETURN);
}

void native_exit(uintptr_t *slot)
{
	struct thread *thread = thread_current;
	uint64_t state = thread_state(thread);
	const struct frame *top = thread_top(thread, state);

	/* After a tail call, the frame below shares the slot and ends too. */
	if (unlikely(!returns_by(top, slot) || top[-1].position == (uintptr_t)slot ||
		     !thread_try_exit(thread, state, EVENT_RETURN)))
		exit_slowly(slot);
}

_Unwind_Reason_Code native_unwind(int version, _Unwind_Action actions)
{
	struct thread *thread = actions & _UA_CLEANUP_PHASE ? thread_attach() : NULL;
	uint32_t depth = thread ? thread_depth(thread) : 0;

	(void)version;
	while (depth && !(thread->frames[depth].function & FRAME_STUB))
		depth--;
	if (depth) {
		const uintptr_t *slot = (uintptr_t *)thread->frames[depth].position;

		while (returns_by(&thread->frames[depth], slot))
			depth--;
		unwound_close_inside(thread, depth);
	}
	return _URC_CONTINUE_UNWIND;
}

void native_release_slot(uintptr_t *slot)
{
	if (arch_is_stub(*slot)) {
		native_exit(slot);
		*slot = *arch_stub_target(*slot);
	}
}
