#include "libmcount/features/r/calls.h"

#include <sys/mman.h>

#include "libmcount/core/stale_frames.h"
#include "libmcount/core/triggers.h"
#include "libmcount/features/r/closures.h"
#include "libmcount/features/r/routines.h"
#include "libmcount/python/resume.h"

/* A context that is this near above the hook is in the stack frame of the code that begins it. */
#define CONTEXT_REACH 8192

/* Every place on the stack is inside this position, so only these hooks close such a frame. */
#define POSITION_UNKNOWN ((uintptr_t)1 << 62)

struct r_originals r_originals;

static enum {
	LAYOUT_UNCHECKED,
	LAYOUT_KNOWN,
	LAYOUT_STRANGE
} layout;

/* A frame's `owner` is free while `sited` is not its function, and so holds its context. */
ALWAYS_INLINE void give_context(struct frame *frame, struct r_context *context, handle_t handle)
{
	frame->sited = ~(uint32_t)handle;
	frame->owner = context;
}

ALWAYS_INLINE bool is_of_r(const struct frame *frame)
{
	return frame->sited == ~frame->function;
}

ALWAYS_INLINE bool is_of(const struct frame *frame, const struct r_context *context)
{
	return frame->owner == context && is_of_r(frame);
}

/* From R 4.4, compiled code keeps the contexts of its calls on a stack of its own. */
ALWAYS_INLINE uintptr_t position_of(const struct r_context *context)
{
	return (uintptr_t)context - arch_stack_pointer() < CONTEXT_REACH ? (uintptr_t)context
									 : POSITION_UNKNOWN;
}

/* The depth of the context's frame, or 0. With a NULL context, of the innermost R frame. */
static uint32_t find_frame(const struct thread *thread, const struct r_context *context)
{
	uint32_t depth = thread_depth(thread);

	while (depth && !(context ? is_of(&thread->frames[depth], context)
				  : is_of_r(&thread->frames[depth])))
		depth--;
	return depth;
}

static void open_frame(struct thread *thread, struct r_context *context, enum event_kind kind,
		       uintptr_t position)
{
	handle_t handle = r_closure_handle(context);

	if (handle && (thread_try_enter(thread, thread_state(thread), handle, kind, position) ||
		       thread_enter(thread, handle, kind, position)))
		give_context(thread_top(thread, thread_state(thread)), context, handle);
}

/* After a pause, or in a recording that began late, opens the calls that are running. */
static void inherit(struct thread *thread, struct r_context *innermost)
{
	size_t count = 0;

	if (!innermost || find_frame(thread, NULL))
		return;

	/* Name them first, so as not to break the run of inherited frames that readers search. */
	for (struct r_context *at = innermost; at; at = r_closure_context(at->outer), count++)
		r_closure_handle(at);

	size_t size = count * sizeof(struct r_context *);
	struct r_context **contexts = sys_map(size);

	if (!contexts)
		return;
	for (size_t i = count; i--; innermost = r_closure_context(innermost->outer))
		contexts[i] = innermost;
	for (size_t i = 0; i < count; i++)
		open_frame(thread, contexts[i], EVENT_INHERIT, POSITION_UNKNOWN);
	sys(munmap, contexts, size);
}

static void check_layout(void *has_arguments)
{
	layout = has_arguments && r_objects_are_understood() ? LAYOUT_KNOWN : LAYOUT_STRANGE;
}

static bool may_record(void)
{
	if (layout == LAYOUT_STRANGE)
		process_gap("xtrace does not know how this R lays out its objects, so its "
			    "functions are left out",
			    0);
	return layout == LAYOUT_KNOWN && !r_is_starting;
}

__attribute__((noinline)) static void enter_slowly(struct r_context *context)
{
	if (!may_record() || context->function->type != R_CLOSURE)
		return;
	pause_notice();
	if (triggers_are_watching())
		triggers_meet(r_closure_handle(context));

	struct thread *thread = resume_thread();

	if (!thread)
		return;
	r_routines_catch_up();
	inherit(thread, r_closure_context(context->outer));
	open_frame(thread, context, EVENT_CALL, position_of(context));
}

ALWAYS_INLINE bool try_enter(struct r_context *context, const struct r_object *closure)
{
	if (pause_matters(PAUSE_MISSED_NATIVE))
		return pause_is_settled() && !recording.has_start;

	struct thread *thread = thread_current;
	uint64_t state = thread_state(thread);
	struct frame *top = thread_top(thread, state);
	handle_t handle = r_closure_guess(closure);

	/* Beneath any other frame, there may be unwound frames to close, or R's to inherit. */
	if (unlikely(!handle_is_current(handle) || (handle & HANDLE_ACTS)) ||
	    (unlikely(!is_of_r(top)) && ((uint32_t)state || r_closure_context(context->outer))) ||
	    unlikely(!thread_try_enter(thread, state, handle, EVENT_CALL, position_of(context))))
		return false;
	give_context(top + 1, context, handle);
	return true;
}

/* Begins a context, and checks that it has its arguments where they are expected. */
__attribute__((noinline)) static void
begin_unchecked(struct r_context *context, int flags, struct r_object *call,
		struct r_object *environment, struct r_object *caller, struct r_object *arguments,
		struct r_object *function)
{
	r_originals.begin_context(context, flags, call, environment, caller, arguments, function);

	bool has_arguments = *r_globals.context == context && context->flags == flags &&
			     context->call == call && context->environment == environment &&
			     context->caller == caller && context->function == function;

	if (layout == LAYOUT_UNCHECKED)
		runtime_call(check_layout, has_arguments ? context : NULL);
}

void r_on_begin_context(struct r_context *context, int flags, struct r_object *call,
			struct r_object *environment, struct r_object *caller,
			struct r_object *arguments, struct r_object *function)
{
	if (unlikely(layout != LAYOUT_KNOWN) && (flags & R_CONTEXT_HAS_FUNCTION)) {
		begin_unchecked(context, flags, call, environment, caller, arguments, function);
		enter_slowly(context);
		return;
	}
	r_originals.begin_context(context, flags, call, environment, caller, arguments, function);
	if (likely(flags & R_CONTEXT_HAS_FUNCTION) && likely(function->type == R_CLOSURE) &&
	    unlikely(!try_enter(context, function)))
		enter_slowly(context);
}

__attribute__((noinline)) static void exit_slowly(struct r_context *context)
{
	if (!may_record() || context->function->type != R_CLOSURE || pause_skips_native())
		return;

	struct thread *thread = thread_attach();

	if (!thread)
		return;
	inherit(thread, context);

	uint32_t depth = find_frame(thread, context);

	if (depth)
		stale_close_from(thread, depth);
}

void r_on_end_context(struct r_context *context)
{
	bool has_function = context->flags & R_CONTEXT_HAS_FUNCTION;

	r_originals.end_context(context);
	if (unlikely(!has_function))
		return;

	struct thread *thread = thread_current;
	uint64_t state = thread_state(thread);
	const struct frame *top = thread_top(thread, state);

	if (pause_matters(PAUSE_MISSED_NATIVE)
		    ? !pause_is_settled()
		    : unlikely(!is_of(top, context) || (top->selection & SELECTION_ENDS) ||
			       !thread_try_exit(thread, state, EVENT_RETURN)))
		exit_slowly(context);
}

/* Closes the frames of the calls that R has dropped. The wrapper of longjmp closes native ones. */
static void close_dropped(void)
{
	struct thread *thread =
		layout == LAYOUT_KNOWN && thread_depth(thread_current) && !pause_skips_native()
			? thread_attach()
			: NULL;
	uint32_t kept = 0;

	if (!thread)
		return;
	for (struct r_context *at = *r_globals.context; !kept && (at = r_closure_context(at));
	     at = at->outer)
		kept = find_frame(thread, at);
	while (kept < thread_depth(thread) && !is_of_r(&thread->frames[kept + 1]))
		kept++;
	stale_close_inside(thread, kept);
}

/* return() and UseMethod() jump to their own function's context, and so leave no frame. */
ALWAYS_INLINE void jump(const struct r_jump *way, void *buffer, int value)
{
	const struct thread *thread = thread_current;

	if (likely(is_of(thread_top(thread, thread_state(thread)), *r_globals.context)))
		way->direct(buffer, value);
	close_dropped();
	way->wrapped(buffer, value);
}

void r_on_jump(void *buffer, int value)
{
	jump(&r_originals.jump, buffer, value);
}

void r_on_checked_jump(void *buffer, int value)
{
	jump(&r_originals.checked_jump, buffer, value);
}

void r_on_assign(struct r_object *symbol, struct r_object *value, struct r_object *environment)
{
	if (unlikely(environment == *r_globals.global) && layout == LAYOUT_KNOWN &&
	    value->type == R_CLOSURE)
		r_closure_assigned(value, symbol);
	r_originals.assign(symbol, value, environment);
}

void r_on_start_up(void)
{
	r_is_starting = !recording.control->startup;
	r_originals.start_up();
	r_is_starting = false;
}
