#include "libmcount/features/backtrace/backtrace.h"

#include "libmcount/code/unwinder.h"
#include "libmcount/core/runtime.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/native/functions.h"
#include "libmcount/python/evaluator.h"

#define MAX_FRAMES 128

/* The offset of `previous` in a _PyInterpreterFrame, from 3.12. */
#define FRAME_PREVIOUS 8

struct request {
	struct values *frames;
	struct thread *thread;
	const uintptr_t *position;
};

/* The native frame to stop at: the one that holds this stack address, or runs this function. */
struct limit {
	uintptr_t position;
	uintptr_t function;
};

/*
 * Finds the innermost run of the interpreter's loop that is further out than `sp`. The loop's
 * address alone is not enough, as an optimised build moves parts of it elsewhere. But from 3.11
 * each run keeps a structure on the C stack, which from 3.12 is in the chain of frames.
 */
static struct limit find_evaluator(uintptr_t sp)
{
	static void *evaluator;
	struct limit limit = { UINTPTR_MAX, 0 };

	if (python.layout.version < PY(3, 9) && evaluator_displaced())
		evaluator = evaluator_displaced();
	if (!evaluator && python.object)
		evaluator = python_symbol(python.layout.version < PY(3, 6)
						  ? "PyEval_EvalFrameEx"
						  : "_PyEval_EvalFrameDefault");
	limit.function = (uintptr_t)evaluator;
	if (python.layout.version < PY(3, 11) || !objects_may_be_used())
		return limit;
	if (python.layout.version < PY(3, 12)) {
		uintptr_t own =
			PY_FIELD(uintptr_t, python.thread_state(), python.layout.thread_frame);

		limit.position = own > sp ? own : UINTPTR_MAX;
		return limit;
	}
	for (PyObject *frame = python_running_frame(); frame;
	     frame = PY_FIELD(PyObject *, frame, FRAME_PREVIOUS))
		if ((uintptr_t)frame > sp && (uintptr_t)frame < limit.position)
			limit.position = (uintptr_t)frame;
	return limit;
}

/* Steps out of a frame, and returns whether it was the limit. Clears `*has_more` at the top. */
static bool pass(struct unwinder *unwinder, struct limit limit, bool *has_more)
{
	bool is_limit = limit.function && unwinder_function(unwinder) == limit.function;

	*has_more = unwinder_step(unwinder);
	return is_limit || (*has_more && unwinder->sp > limit.position);
}

/* Steps out of the loop that runs the new function. The frame hook runs before that loop starts. */
static bool leave_python_function(struct unwinder *unwinder)
{
	if (python.hook == PYTHON_HOOK_FRAME)
		return true;

	struct limit own = find_evaluator(unwinder->sp);
	bool has_more = true;

	/* From 3.11 one run of the loop may hold caller and callee, with no C frame between. */
	if (python.layout.version >= PY(3, 11) &&
	    (python.layout.version < PY(3, 12) ||
	     PY_FIELD(uintptr_t, python_running_frame(), FRAME_PREVIOUS) != own.position))
		return false;
	while (!pass(unwinder, own, &has_more) && has_more)
		;
	return has_more;
}

/* After mcount, the function has a frame of its own. A trampoline's hook stands in its place. */
static bool leave_native_function(struct unwinder *unwinder, const uintptr_t *position)
{
	if (unwinder->sp > (uintptr_t)position)
		return true;
	return unwinder->sp == (uintptr_t)position ? unwinder_return(unwinder)
						   : unwinder_step(unwinder);
}

static struct limit find_limit(const struct thread *thread, uintptr_t sp)
{
	for (uint32_t depth = thread_depth(thread); depth; depth--) {
		const struct frame *frame = &thread->frames[depth];

		if (frame->selection & SELECT_HIDDEN)
			continue;
		if (frame->function & FRAME_NATIVE)
			return (struct limit){ frame->position, 0 };
		if (frame->function & FRAME_PYTHON)
			return find_evaluator(sp);
	}
	return (struct limit){ UINTPTR_MAX, 0 };
}

static void walk(struct unwinder *unwinder, void *argument)
{
	const struct request *request = argument;
	bool has_more = request->position ? leave_native_function(unwinder, request->position)
					  : leave_python_function(unwinder);
	struct limit limit = find_limit(request->thread, unwinder->sp);

	/* After a tail call, the traced caller's frame is gone already. */
	if (unwinder->sp > limit.position)
		return;
	for (unsigned count = 0; has_more; count++) {
		uintptr_t ip = unwinder->ip;

		if (pass(unwinder, limit, &has_more))
			return;
		if (count == MAX_FRAMES) {
			values_number(request->frames, 0);
			return;
		}
		if (!runtime_contains(ip))
			values_number(request->frames,
				      functions_id_at(request->thread, ip - 1, NATIVE_AS_FUNCTION));
	}
}

static void take(void *request)
{
	unwinder_run(walk, request);
}

void backtrace_take(struct values *frames, struct thread *thread, const uintptr_t *position)
{
	if (!thread->stopped)
		runtime_call(take, &(struct request){ frames, thread, position });
}
