/* Functions built with -finstrument-functions, which call a hook at each end, even when inlined. */
#include "arch/valgrind.h"
#include "libmcount/core/pause.h"
#include "libmcount/core/rseq.h"
#include "libmcount/core/stale_frames.h"
#include "libmcount/core/triggers.h"
#include "libmcount/native/callers.h"
#include "libmcount/native/functions.h"
#include "libmcount/native/native.h"
#include "libmcount/native/slots.h"

#define MAX_SCANNED_WORDS 512

EXPORT void __cyg_profile_func_enter(void *function, void *call_site);
EXPORT void __cyg_profile_func_exit(void *function, void *call_site);

/*
 * Finds the slot of the caller's return address without a rule, by searching up from its stack
 * pointer. A stale copy or a large frame gives too low an address, which only makes the frame seem
 * open for longer. The search reads uninitialised variables, so under valgrind each word is
 * declared defined.
 */
ALWAYS_INLINE uintptr_t find_return_slot(const uintptr_t *stack, uintptr_t call_site,
					 bool under_valgrind)
{
	const uintptr_t *end = stack + MAX_SCANNED_WORDS;

	while (stack < end &&
	       arch_strip(under_valgrind ? arch_defined(*stack) : *stack) != call_site)
		stack++;
	return (uintptr_t)stack;
}

/* NULL if nothing is to be recorded. */
ALWAYS_INLINE struct thread *recording_thread(void)
{
	return (likely(recording_has_begun()) || runtime_start_for_call()) && !pause_skips_native()
		       ? thread_attach()
		       : NULL;
}

/*
 * An inlined function gets no backtrace, because it has no frame to step out of. For the others,
 * any address above the stack pointer tells that they have one. The hook's own return address is
 * `pc`, or without a link register just below `stack`.
 */
__attribute__((noinline)) static void enter_with_callers(struct thread *thread, handle_t handle,
							 uintptr_t position, const uintptr_t *stack,
							 uintptr_t call_site, uintptr_t pc)
{
	if (triggers_meet(handle) && pause_holds())
		return;

	if (handle & FRAME_INLINED)
		call_site = ARCH_HAS_LINK_REGISTER ? pc : stack[-1];

	uint32_t site = native_caller_find(thread, handle, call_site, position);
	struct values callers;

	values_begin(&callers);
	if (!(handle & FRAME_INLINED) && (values_wanted(thread, handle) & SELECT_BACKTRACE))
		native_actions.take_backtrace(&callers, thread, stack + 1);
	if (thread_enter_from(thread, handle, site, EVENT_CALL, position))
		values_write(thread, NOTE_BACKTRACE, &callers);
}

/* `stack`, `pc` and `fp` are the function's. The last two are 0 without a link register. */
ALWAYS_INLINE void enter(struct thread *thread, handle_t handle, const uintptr_t *stack,
			 void *call_site, uintptr_t pc, uintptr_t fp, bool under_valgrind)
{
	struct cfi_frame frame = { pc, (uintptr_t)stack, fp };
	uint64_t rule = ARCH_HAS_LINK_REGISTER ? slots_rule(pc) : 0;
	bool has_rule = rule && !slots_have(rule, HOT_SLOT_UNKNOWN_BIT);
	uintptr_t returns_to =
		has_rule ? arch_strip(*slots_find(rule, frame)) : (uintptr_t)call_site;

	/* An inlined function shares its host's slot; so does one that is also built with -pg. */
	bool shares_slot = (handle & FRAME_INLINED) || arch_is_stub(returns_to);
	uintptr_t position =
		has_rule ? slots_top(rule, frame) - sizeof(*stack)
			 : find_return_slot(stack, (uintptr_t)call_site, under_valgrind);
	uintptr_t inside = shares_slot ? (uintptr_t)stack - 1 : position;

	if (!stale_is_ruled_out(thread_top(thread, thread_state(thread)), inside))
		stale_close(thread, inside);

	/*
	 * Place an inlined function just above its host's stack pointer, where entry/jump.c looks.
	 * Do likewise if no slot was found, as the search may have ended in an alternate stack.
	 */
	if (unlikely(position == (uintptr_t)(stack + MAX_SCANNED_WORDS)))
		position = (uintptr_t)stack;
	else if (unlikely(handle & FRAME_INLINED) && position > (uintptr_t)stack + STALE_SLACK)
		position = (uintptr_t)stack + STALE_SLACK;

	uint64_t state = thread_state(thread);

	if (unlikely(handle & (HANDLE_ACTS | HANDLE_SITED)))
		enter_with_callers(thread, handle, position, stack, (uintptr_t)call_site, pc);
	else if (!thread_try_enter(thread, state, handle, EVENT_CALL, position))
		thread_enter(thread, handle, EVENT_CALL, position);
}

__attribute__((noinline)) static void enter_under_valgrind(struct thread *thread, handle_t handle,
							   const uintptr_t *stack, void *call_site,
							   uintptr_t pc, uintptr_t fp)
{
	enter(thread, handle, stack, call_site, pc, fp, true);
}

/* In a pause: returns the thread if this function's call ends it, and else NULL. */
__attribute__((noinline)) static struct thread *start_at(uintptr_t pc, void *function)
{
	handle_t handle = address_map_get(&functions_known, pc);
	struct thread *thread = !handle && triggers_are_watching() ? thread_attach() : NULL;

	if (thread)
		handle = functions_add(thread, pc, (uintptr_t)function);
	return !(handle & HANDLE_SILENT) && !thread_is_muted() && triggers_meet(handle)
		       ? recording_thread()
		       : NULL;
}

void __cyg_profile_func_enter(void *function, void *call_site)
{
	struct thread *thread = recording_thread();
	uintptr_t pc = (uintptr_t)__builtin_return_address(0);
	const uintptr_t *stack = arch_caller_stack();
	struct cfi_frame frame = ARCH_HAS_LINK_REGISTER ? cfi_caller() : (struct cfi_frame){ 0 };

	if (unlikely(!thread) && recording.has_start)
		thread = start_at(pc, function);
	if (!thread)
		return;

	handle_t handle = address_map_get(&functions_known, pc);

	if (unlikely(!handle)) {
		rseq_check_caller(thread, (uintptr_t)call_site);
		handle = functions_add(thread, pc, (uintptr_t)function);
	}
	if (likely(handle && !(handle & (HANDLE_SILENT | HANDLE_VALGRIND))))
		enter(thread, handle, stack, call_site, frame.ip, frame.fp, false);
	else if (handle && !(handle & HANDLE_SILENT))
		enter_under_valgrind(thread, handle, stack, call_site, frame.ip, frame.fp);
}

void __cyg_profile_func_exit(void *function, void *call_site)
{
	struct thread *thread = recording_thread();
	handle_t handle =
		thread ? address_map_get(&functions_known, functions_key((uintptr_t)function)) : 0;
	uintptr_t own_slot = (uintptr_t)arch_caller_stack() - sizeof(uintptr_t);

	if (!handle || (handle & HANDLE_SILENT))
		return;

	/* If tail-called, this hook runs in the function's slot, so the frame looks unwound. */
	bool by_jump = __builtin_return_address(0) == call_site;
	uint32_t depth = thread_depth(thread);

	/* Under recursion, inner frames of the function may have been unwound, so skip those. */
	if (by_jump) {
		uint32_t outermost = 0;

		for (; depth && (thread->frames[depth].function & FRAME_NATIVE) &&
		       thread->frames[depth].position <= own_slot;
		     depth--)
			if (stale_is_of(&thread->frames[depth], handle))
				outermost = depth;
		depth = outermost ? outermost : stale_find(thread, handle);
	} else {
		if (!stale_is_ruled_out(&thread->frames[depth], own_slot))
			stale_close(thread, own_slot);
		depth = stale_find(thread, handle);
	}
	if (!depth) {
		stale_note_stray_exit(thread);
		return;
	}
	if (depth != thread_depth(thread) || (thread->frames[depth].selection & SELECTION_ENDS))
		stale_close_from(thread, depth);
	else if (!thread_try_exit(thread, thread_state(thread), EVENT_RETURN))
		thread_exit(thread, EVENT_RETURN);
}
