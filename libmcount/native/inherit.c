#include "libmcount/native/inherit.h"

#include "libmcount/code/apply.h"
#include "libmcount/code/cfi.h"
#include "libmcount/code/freeze.h"
#include "libmcount/core/pause.h"
#include "libmcount/core/stale_frames.h"
#include "libmcount/native/functions.h"

/* Fewer than a new ring has room for, so that entering them takes no slow path. */
#define MAX_FRAMES 256
#define MAX_STEPS 4096
#define MAX_THREADS 4096

/* A running thread may be caught where there are no unwind tables, as in a trampoline. */
#define TRIES 4

struct call {
	uintptr_t function;
	uintptr_t position;
	bool has_stub;
	bool is_from_outside;
};

struct stack {
	int32_t tid;
	struct thread *thread;
	size_t count;
	struct call calls[MAX_FRAMES]; /* innermost first */
};

struct stacks {
	struct stack *items;
	size_t count;
};

/* Steps to the caller. Returns the start of the function that it has left, or 0. */
static uintptr_t step(struct cfi_frame *frame, uintptr_t link)
{
	union cfi_rule rule;
	uintptr_t function = cfi_find_rule(frame->ip, &rule);

	if (!function)
		return cfi_step_by_link(frame, link);
	return sys_is_readable((const char *)cfi_top(rule, frame) + rule.ip) &&
			       cfi_follow(rule, frame, frame)
		       ? function
		       : 0;
}

/* Reads the calls of patched functions. False if not even the first step could be made. */
static bool read_stack(struct stack *stack, const struct broker_thread *place)
{
	/* The rules are looked up for a return address, which is past its instruction. */
	struct cfi_frame frame = { place->pc + 1, place->sp, place->fp };
	uintptr_t function;
	size_t steps = 0;

	stack->count = 0;
	for (; steps < MAX_STEPS && stack->count < MAX_FRAMES &&
	       (function = step(&frame, steps ? 0 : place->link));
	     steps++) {
		const struct module *module = modules_known(function);
		bool has_stub = arch_is_stub(frame.ip);

		if (has_stub)
			frame.ip = *arch_stub_target(frame.ip);
		if (module && apply_chosen(module, function))
			stack->calls[stack->count++] =
				(struct call){ function, frame.sp - sizeof(uintptr_t), has_stub,
					       modules_known(frame.ip) != module };
	}
	return steps > 0;
}

/* Calls `act` while the threads are still. False if they cannot be made so. */
static bool with_places(const struct broker_thread *alone, struct stacks *stacks,
			bool (*act)(struct stacks *, const struct freeze *, bool is_last))
{
	struct freeze freeze = { .threads = alone, .count = 1 };
	bool is_done = alone && act(stacks, &freeze, true);

	for (int tries = 1; !is_done && freeze_begin(&freeze); tries++) {
		is_done = act(stacks, &freeze, tries == TRIES);
		freeze_end(&freeze);
	}
	return is_done;
}

static bool survey(struct stacks *stacks, const struct freeze *freeze, bool is_last)
{
	bool is_whole = true;

	stacks->count = 0;
	for (size_t i = 0; i < freeze->count && stacks->count < MAX_THREADS; i++) {
		struct stack *stack = &stacks->items[stacks->count];

		stack->tid = freeze->threads[i].tid;
		if (!stack->tid)
			continue;
		is_whole &= read_stack(stack, &freeze->threads[i]);
		stacks->count += stack->count > 0;
	}
	return is_whole || is_last;
}

static void enter(struct thread *thread, const struct call *call)
{
	handle_t handle = address_map_get(&functions_known, call->function);

	if (!handle || (handle & (HANDLE_SILENT | HANDLE_ASK)) ||
	    ((handle & HANDLE_FROM_OUTSIDE) && !call->is_from_outside))
		return;

	/* A call that began in an earlier recording still returns through its stub. */
	if (call->has_stub)
		thread_enter(thread, handle, EVENT_INHERIT, call->position);
	else
		thread_enter(thread, (handle & ~(handle_t)FRAME_TYPES) | FRAME_CYG, EVENT_INHERIT,
			     call->position - STALE_INHERITED);
}

/* The threads have run since the survey, so their stacks are read again. */
static bool enter_and_release(struct stacks *stacks, const struct freeze *freeze, bool is_last)
{
	struct stack *end = stacks->items + stacks->count;
	bool is_whole = true;

	for (struct stack *stack = stacks->items; stack < end; stack++) {
		stack->count = 0;
		for (size_t i = 0; i < freeze->count; i++)
			if (freeze->threads[i].tid == stack->tid)
				is_whole &= read_stack(stack, &freeze->threads[i]);
	}
	if (!is_whole && !is_last)
		return false;
	for (struct stack *stack = stacks->items; stack < end; stack++)
		for (size_t i = stack->count; stack->thread && !stack->thread->stopped && i--;)
			enter(stack->thread, &stack->calls[i]);
	pause_release();
	return true;
}

/* Names are given between two stops, since that takes locks. */
static void inherit(void *alone)
{
	size_t size = MAX_THREADS * sizeof(struct stack);
	struct stacks stacks = { .items = sys_map(size) };

	if (!stacks.items)
		return;

	bool was_still = with_places(alone, &stacks, survey);

	for (struct stack *stack = stacks.items; stack < stacks.items + stacks.count; stack++) {
		stack->thread = thread_prepare(stack->tid);
		for (size_t i = 0; stack->thread && i < stack->count; i++)
			if (!address_map_get(&functions_known, stack->calls[i].function))
				functions_add(stack->thread, stack->calls[i].function, 0);
	}
	if (stacks.count)
		was_still = with_places(alone, &stacks, enter_and_release);
	if (!was_still)
		process_gap("a thread could not be stopped, so the native calls that were open as "
			    "the recording began are left out",
			    0);
	sys(munmap, stacks.items, size);
}

void inherit_open_frames(const struct broker_thread *alone)
{
	if (recording.patching && !recording.control->paused)
		modules_hold(inherit, (void *)alone);
}
