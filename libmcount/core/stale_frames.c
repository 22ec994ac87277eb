#include "libmcount/core/stale_frames.h"

#include <signal.h>

#include "libmcount/core/regions.h"

bool stale_knows_signal_stack;
bool (*stale_python_has_ended)(const struct frame *frame);

static bool on_signal_stack(const struct thread *thread, uintptr_t position)
{
	return position - thread->signal_stack - 1 < thread->signal_stack_size;
}

static void learn_signal_stack(struct thread *thread)
{
	stack_t stack = { .ss_flags = SS_DISABLE };

	sys(sigaltstack, NULL, &stack);
	if (stack.ss_flags & SS_ONSTACK) {
		stale_knows_signal_stack = true;
		thread->signal_stack = (uintptr_t)stack.ss_sp;

		/* Its end has no handler's frame, but may be the position of a function that holds
		 * it. */
		thread->signal_stack_size = stack.ss_size - STALE_SLACK;
	}
}

static bool is_unwound(struct thread *thread, const struct frame *frame, uintptr_t position)
{
	if (!(frame->function & FRAME_NATIVE) || stale_is_ruled_out(frame, position))
		return false;

	/* A handler on an alternate stack is inside the frames it interrupted, at any address. */
	if (frame->position <= position && !on_signal_stack(thread, position))
		learn_signal_stack(thread);
	if (on_signal_stack(thread, frame->position) != on_signal_stack(thread, position))
		return on_signal_stack(thread, frame->position);

	return frame->position <= position + STALE_REACH;
}

static bool has_ended(const struct frame *frame)
{
	unsigned type = frame->function & FRAME_TYPES;

	return type == (FRAME_REGION | FRAME_DOUBTFUL) ||
	       (type == (FRAME_PYTHON | FRAME_DOUBTFUL) && frame->position > POSITION_COROUTINE &&
		stale_python_has_ended(frame));
}

void stale_close_ended(struct thread *thread)
{
	while (has_ended(thread_top(thread, thread_state(thread))))
		thread_exit(thread, EVENT_RETURN);

	/* Regions may overlap. Those that began inside one that has ended go on outside it. */
	for (uint32_t depth; (depth = regions_find_buried(thread));) {
		struct regions open;

		regions_lift(thread, depth - 1, &open);
		regions_put_back(thread, &open);
	}
}

/* Skips regions, since a region is unwound together with the function that contains it. */
static const struct frame *innermost_function(const struct thread *thread)
{
	return regions_skip(thread, thread_top(thread, thread_state(thread)));
}

/* How a native frame has ended that had no exit. */
static enum event_kind unseen_end(const struct frame *frame)
{
	return (frame->function & FRAME_NATIVE) && (frame->position & STALE_INHERITED)
		       ? EVENT_RETURN
		       : EVENT_RAISE;
}

void stale_close(struct thread *thread, uintptr_t position)
{
	while (is_unwound(thread, innermost_function(thread), position))
		thread_exit(thread, unseen_end(innermost_function(thread)));
	stale_close_ended(thread);
}

uint32_t stale_find(const struct thread *thread, handle_t handle)
{
	uint32_t depth = thread_depth(thread);

	while (depth && !stale_is_of(&thread->frames[depth], handle))
		depth--;
	return depth;
}

void stale_close_inside(struct thread *thread, uint32_t depth)
{
	while (thread_depth(thread) > depth) {
		uint32_t function = thread_top(thread, thread_state(thread))->function;

		if (function & FRAME_DOUBTFUL && !(function & FRAME_NATIVE)) {
			thread_exit(thread, EVENT_RETURN);
		} else if ((function & FRAME_TYPES) != FRAME_PYTHON) {
			thread_exit(thread, unseen_end(thread_top(thread, thread_state(thread))));
		} else {
			stale_note_stray_exit(thread);
			thread_exit(thread, EVENT_ABANDON);
		}
	}
}

void stale_close_from(struct thread *thread, uint32_t depth)
{
	struct regions open;

	regions_lift(thread, depth, &open);
	stale_close_inside(thread, depth);
	thread_exit(thread, EVENT_RETURN);
	stale_close_ended(thread);
	regions_put_back(thread, &open);
}

void stale_note_stray_exit(const struct thread *thread)
{
	/* A pause can explain it: native calls that began before or in one have no frames. */
	if (!thread->stopped && !recording.control->ever_paused && !thread_generation)
		process_gap("a thread switched stacks (ucontext, or a library of coroutines?), or "
			    "a debugger or a "
			    "signal hid an event; calls may be nested and timed wrongly",
			    0);
}
