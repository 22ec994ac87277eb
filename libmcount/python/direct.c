#include "libmcount/python/direct.h"

#include <string.h>

#include "arch/valgrind.h"
#include "libmcount/code/cfi.h"
#include "libmcount/os/lookup.h"
#include "libmcount/python/hooks.h"

/* Each probe uses up one, because it passes its call on. */
#define MAX_TRIES GATE_SITES

/* Between direct_search() and the interpreter's loop, in builds that inline nothing. */
#define MAX_FRAMES 12

enum state {
	SITE_UNTOUCHED,
	SITE_PROBED, /* the next call will show which gate fits its arguments */
	SITE_GATED,
	SITE_REFUSED,
};

/* What is known of each of `gates.calls`. All this changes only with the patches locked. */
static struct site {
	_Atomic enum state state;
	bool is_exit;
	uintptr_t probe, gate; /* the jumps that lead to them, or 0 */
} sites[GATE_SITES];

static size_t site_count;

_Atomic uint8_t direct_tries[GATE_EVENTS];

static void set_tries(uint8_t tries)
{
	for (size_t event = 0; event < GATE_EVENTS; event++)
		direct_tries[event] = tries;
}

static void log_use(void)
{
	static uint32_t logged_in;

	if (runtime_has_stopped())
		return;
	process_begin();
	if (logged_in != process.serial && process_log(&(struct log_record){ .type = LOG_DIRECT }))
		logged_in = process.serial;
}

/* Aims a call at `jump`. If that is 0 or cannot be done, the call is left to the callbacks. */
static bool move(size_t index, uintptr_t jump, enum state state)
{
	const struct detour *call = &gates.calls[index];
	bool is_aimed = jump && detour_aim(call, jump);

	if (!is_aimed && sites[index].state == SITE_PROBED)
		detour_aim(call, call->callee);
	sites[index].state = is_aimed ? state : SITE_REFUSED;
	if (sites[index].state == SITE_GATED)
		log_use();
	return is_aimed;
}

struct probing {
	size_t index;
	uintptr_t arguments[4];
};

static void fit_gate(void *argument)
{
	const struct probing *probing = argument;
	struct site *site = &sites[probing->index];

	if (!process_try_lock_patches())
		return;
	if (site->state == SITE_PROBED) {
		gate_t gate = gates_choose(probing->arguments, site->is_exit);

		if (gate)
			site->gate = detour_make_jump(&gates.calls[probing->index],
						      (void (*)(void))gate);
		move(probing->index, site->gate, SITE_GATED);
	}
	process_unlock_patches();
}

static int probe(GATE_PARAMETERS)
{
	size_t index = gates_site(__builtin_return_address(0));

	if (sites[index].state == SITE_PROBED && !thread_is_muted())
		runtime_call(fit_gate, &(struct probing){ index, { a, b, c, d } });
	return ((gate_t)gates.calls[index].callee)(GATE_ARGUMENTS);
}

/* The index of the call that returns to `after`, or `site_count` if it is new. */
static size_t find_site(uintptr_t after)
{
	size_t index = 0;

	while (index < site_count && gates.calls[index].after != after)
		index++;
	return index;
}

/* Returns whether that has changed the call. */
static bool take_call(const struct detour *call, bool is_exit)
{
	size_t index = find_site(call->after);

	if (index == GATE_SITES)
		return false;

	struct site *site = &sites[index];

	if (index == site_count) {
		gates.calls[index] = *call;
		*site = (struct site){ .is_exit = is_exit,
				       .probe = detour_make_jump(call, (void (*)(void))probe) };
		site_count++;
	}
	if (site->state != SITE_UNTOUCHED)
		return false;
	return site->gate ? move(index, site->gate, SITE_GATED)
			  : move(index, site->probe, SITE_PROBED);
}

/* As detour_find(), even for a call that has been aimed elsewhere. */
static bool describe_call(struct detour *call, uintptr_t after)
{
	size_t index = find_site(after);
	struct dl_phdr_info interpreter;

	if (index < site_count) {
		*call = gates.calls[index];
		return true;
	}
	return lookup_holder((uintptr_t)python.thread_state, &interpreter) &&
	       detour_find(call, &interpreter, after);
}

struct search {
	struct cfi_frame frame;
	uintptr_t args;
	enum gate_event event;
};

/*
 * A callback's arguments are an array in the frame of _Py_call_instrumentation() or its like, and
 * the call of that function is the one to take. Where the compiler has inlined it, the array is in
 * the loop's own frame, and the call that the loop is making is the one.
 */
static bool find_call(const struct search *search, struct detour *call)
{
	struct cfi_frame frame = search->frame, caller;

	for (int i = 0; i < MAX_FRAMES && frame.sp <= search->args; i++, frame = caller) {
		uintptr_t function = cfi_step(&frame, &caller);

		if (!function)
			return false;
		if (caller.sp <= search->args)
			continue;
		if (function != (uintptr_t)python_symbol("_PyEval_EvalFrameDefault") &&
		    describe_call(call, caller.ip) && call->callee == function)
			return true;
		return describe_call(call, frame.ip);
	}
	return false;
}

static void search_stack(void *argument)
{
	const struct search *search = argument;
	struct detour call;

	if (!process_try_lock_patches())
		return;
	if (direct_tries[search->event] && (recording_is_over() || !find_call(search, &call) ||
					    !take_call(&call, search->event >= GATE_RETURN)))
		direct_tries[search->event]--;
	process_unlock_patches();
}

/* Whether xtrace's bit is at its four events and not beside them, as proof of the layout. */
static bool has_own_events(const uint8_t *tools)
{
	for (int event = -1; event <= GATE_EVENTS; event++)
		if (!(tools[event] & gates.tool_bit) == (event >= 0 && event < GATE_EVENTS))
			return false;
	return true;
}

__attribute__((noinline)) void direct_search(PyObject *const *args, enum gate_event event)
{
	PyObject *code = args[0];

	/* An extension may fire events for code that the interpreter has never run. */
	if (!PY_FIELD(void *, code, python.layout.code_monitoring) ||
	    gates_tools(code)[event] != gates.tool_bit || !has_own_events(gates_tools(code)) ||
	    python_interpreter() != gates.interpreter || python.starting || thread_is_muted())
		return;

	PyObject *frame = python_running_frame();

	if (frame && hooks_frame_code(frame) == code &&
	    !(event >= GATE_RETURN && (code_get(code) & HANDLE_ACTS_AT_EXIT)))
		runtime_call(search_stack,
			     &(struct search){ cfi_caller(), (uintptr_t)args, event });
}

void direct_open(int tool)
{
	/* valgrind would not notice that the code has changed. */
	if (recording.control->hook != PYTHON_HOOK_DEFAULT || arch_is_under_valgrind())
		return;
	gates.tool_bit = (uint8_t)(1u << tool);
	__atomic_store_n(&gates.interpreter, python_interpreter(), __ATOMIC_RELEASE);
	set_tries(MAX_TRIES);
	for (size_t i = 0; i < site_count; i++) {
		if (sites[i].state == SITE_GATED) {
			runtime_run(log_use);
			break;
		}
	}
}

void direct_close(void)
{
	set_tries(0);
	__atomic_store_n(&gates.interpreter, NULL, __ATOMIC_RELEASE);
}

void direct_undo(void)
{
	process_lock_patches();
	for (size_t i = 0; i < site_count; i++)
		if ((sites[i].state == SITE_PROBED || sites[i].state == SITE_GATED) &&
		    detour_aim(&gates.calls[i], gates.calls[i].callee))
			sites[i].state = SITE_UNTOUCHED;
	process_unlock_patches();
}

void direct_forget(void)
{
	direct_close();
	site_count = 0;
	memset(gates.calls, 0, sizeof(gates.calls));
}
