/* Recording through sys.monitoring (3.12+), with callbacks that are plain C functions. */
#include "libmcount/python/monitor_hook.h"

#include <string.h>

#include "libmcount/core/feature.h"
#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/python/direct.h"
#include "libmcount/python/hooks.h"
#include "libmcount/python/monitor_guard.h"
#include "libmcount/python/python.h"
#include "utils/format/method.h"

#define TOOL_NAME "xtrace"

__attribute__((noinline)) static PyObject *enter_slowly(PyObject *code, enum event_kind kind)
{
	hooks_enter_slowly(code, python.globals(), kind, NULL);
	return python.none;
}

__attribute__((noinline)) static PyObject *enter_unusual(PyObject *code, enum event_kind kind,
							 uintptr_t value)
{
	if (!hooks_try_enter_running(code, value, kind, 0))
		return enter_slowly(code, kind);
	hooks_entered(value, kind, NULL);
	return python.none;
}

/* From 3.13 an extension may fire events of its own, with any object in the code's place. */
ALWAYS_INLINE bool is_code(PyObject *object)
{
	return likely(python_type(object) == python.code_type);
}

ALWAYS_INLINE PyObject *enter(PyObject *code, enum event_kind kind)
{
	uintptr_t value = code_get_extra(code);

	if (value & (HANDLE_AWAITS | HANDLE_NOT_PLAIN))
		return enter_unusual(code, kind, value);
	return hooks_try_enter(value, kind, 0) ? python.none : enter_slowly(code, kind);
}

ALWAYS_INLINE PyObject *leave(PyObject *const *args, enum event_kind kind)
{
	uintptr_t value = code_get_extra(args[0]);

	if (kind == EVENT_RETURN && unlikely(value & HANDLE_ACTS_AT_EXIT))
		hooks_exit_with(value, kind, NULL, args[2]);
	else
		hooks_exit(value, kind);
	return python.none;
}

/* Whether to record an event that a gate could have taken. */
ALWAYS_INLINE bool admit(PyObject *const *args, enum gate_event event)
{
	if (!is_code(args[0]))
		return false;
	direct_notice(args, event);
	return true;
}

MONITOR_CALLBACK(on_start)
{
	return admit(args, GATE_START) ? enter(args[0], EVENT_CALL) : python.none;
}

MONITOR_CALLBACK(on_resume)
{
	return admit(args, GATE_RESUME) ? enter(args[0], EVENT_RESUME) : python.none;
}

MONITOR_CALLBACK(on_throw)
{
	if (!is_code(args[0]))
		return python.none;
	return enter(args[0], hooks_entry_at(args[0], python.as_long(args[1])));
}

MONITOR_CALLBACK(on_return)
{
	return admit(args, GATE_RETURN) ? leave(args, EVENT_RETURN) : python.none;
}

MONITOR_CALLBACK(on_yield)
{
	return admit(args, GATE_YIELD) ? leave(args, EVENT_SUSPEND) : python.none;
}

MONITOR_CALLBACK(on_unwind)
{
	if (is_code(args[0]))
		hooks_unwind(args[0], python.as_long(args[1]), python_type(args[2]));
	return python.none;
}

/* Each callback is named after its event in sys.monitoring.events. */
static const struct method_definition callbacks[] = {
	{ "PY_START", (uintptr_t)on_start, METH_FASTCALL_KEYWORDS, NULL },
	{ "PY_RESUME", (uintptr_t)on_resume, METH_FASTCALL_KEYWORDS, NULL },
	{ "PY_THROW", (uintptr_t)on_throw, METH_FASTCALL_KEYWORDS, NULL },
	{ "PY_RETURN", (uintptr_t)on_return, METH_FASTCALL_KEYWORDS, NULL },
	{ "PY_YIELD", (uintptr_t)on_yield, METH_FASTCALL_KEYWORDS, NULL },
	{ "PY_UNWIND", (uintptr_t)on_unwind, METH_FASTCALL_KEYWORDS, NULL },
};

static bool succeeded(PyObject *result)
{
	python.release(result);
	if (!result)
		python.error_clear();
	return result != NULL;
}

/* A bit for each id that xtrace has had in any interpreter. */
static _Atomic unsigned ever_claimed;

/* Ids 0, 1, 2 and 5 are meant for debuggers, coverage tools, profilers and optimisers. */
static int claim_tool(PyObject *monitoring, int taken)
{
	static const int order[MONITOR_TOOLS] = { 4, 3, 5, 0, 1, 2 };

	for (size_t i = 0; i < MONITOR_TOOLS; i++) {
		if (order[i] != taken && succeeded(python.call_method(monitoring, "use_tool_id",
								      "is", order[i], TOOL_NAME))) {
			ever_claimed |= 1u << order[i];
			return order[i];
		}
	}
	return -1;
}

bool monitor_set_events(PyObject *monitoring, int tool, long mask)
{
	return succeeded(python.call_method(monitoring, "set_events", "il", tool, mask));
}

/*
 * An ending interpreter frees the callbacks before it runs its last finalisers, so switch to the
 * frame hook to record those. Ignore the callbacks that xtrace itself frees, which it does muted.
 */
static void on_callback_freed(PyObject *sentinel UNUSED)
{
	if (python.is_initialized() || thread_is_muted() || !python_is_in_main())
		return;
	direct_close();
	if (!recording_is_over())
		runtime_run(frame_hook_restore);
}

long monitor_register(PyObject *monitoring, int tool, const struct method_definition *callback,
		      bool wanted)
{
	AUTO_RELEASE PyObject *events = python.attribute(monitoring, "events");
	AUTO_RELEASE PyObject *number = events ? python.attribute(events, callback->name) : NULL;
	AUTO_RELEASE PyObject *sentinel =
		callback == callbacks
			? python.capsule_new((void *)callback, NULL, on_callback_freed)
			: NULL;
	AUTO_RELEASE PyObject *function =
		number ? python.builtin_new(callback, sentinel, NULL) : NULL;
	long event = 0;

	if (function) {
		/* Bypass the usual wrapper, which is slow and could raise RecursionError. */
		PY_FIELD(uintptr_t, function, python.layout.builtin_vectorcall) =
			callback->function;
		if (succeeded(python.call_method(monitoring, "register_callback", "iOO", tool,
						 number, wanted ? function : python.none)))
			event = python.as_long(number);
	}
	python.error_clear();
	return event;
}

static bool subscribe_to_calls(PyObject *monitoring, int tool, bool wanted)
{
	bool is_in_main = python_is_in_main();
	long mask = 0;

	if (is_in_main)
		direct_close();
	for (size_t i = 0; i < COUNT_OF(callbacks); i++) {
		long event = monitor_register(monitoring, tool, &callbacks[i], wanted);

		if (!event)
			return false;
		mask |= event;
	}
	if (!monitor_set_events(monitoring, tool, wanted ? mask : 0))
		return false;
	if (is_in_main && wanted)
		direct_open(tool);
	return true;
}

/* Under another hook, xtrace has an id only for the sake of a feature. */
static bool subscribe(PyObject *monitoring, int tool, bool wanted)
{
	FEATURES_TELL(tool_changed, monitoring, tool, wanted);
	return python.hook != PYTHON_HOOK_MONITOR || subscribe_to_calls(monitoring, tool, wanted);
}

static void release_tool(PyObject *monitoring, int tool)
{
	succeeded(python.call_method(monitoring, "free_tool_id", "i", tool));
}

bool monitor_may_own(long tool)
{
	return tool >= 0 && tool < MONITOR_TOOLS && (ever_claimed >> tool & 1);
}

bool monitor_owns(PyObject *monitoring, int tool)
{
	PyObject *owner = python.call_method(monitoring, "get_tool", "i", tool);
	AUTO_FREE char *name = python_text(owner);
	bool is_own = name && strcmp(name, TOOL_NAME) == 0;

	succeeded(owner);
	return is_own;
}

void monitor_move(PyObject *monitoring, int tool, bool must)
{
	int other = claim_tool(monitoring, tool);

	if (other < 0 && !must)
		return;
	subscribe(monitoring, tool, false);
	release_tool(monitoring, tool);
	if (other < 0 || !subscribe(monitoring, other, true))
		process_gap("the program took every sys.monitoring id, so later Python calls are "
			    "left out; use --hook frame",
			    0);
}

/* Another thread's start() may have installed it just as a block began. */
void monitor_hook_install(void)
{
	PyObject *monitoring = python.sys_get("monitoring");
	int tool = monitor_own_tool();

	if (tool < 0 && monitoring)
		tool = claim_tool(monitoring, -1);
	if (tool >= 0 && subscribe(monitoring, tool, true))
		monitor_guard_install(monitoring);
	else
		python_gap("refused xtrace a place in sys.monitoring, so it ran untraced");
}

int monitor_own_tool(void)
{
	PyObject *monitoring = python.sys_get("monitoring");

	for (int tool = 0; monitoring && tool < MONITOR_TOOLS; tool++)
		if (monitor_may_own(tool) && monitor_owns(monitoring, tool))
			return tool;
	return -1;
}

void monitor_hook_remove(void)
{
	PyObject *monitoring = python.sys_get("monitoring");
	int tool = monitor_own_tool();

	if (tool >= 0) {
		subscribe(monitoring, tool, false);
		release_tool(monitoring, tool);
	}
}

void monitor_skip_versions(unsigned earlier_interpreters)
{
	PyObject *monitoring = earlier_interpreters ? python.sys_get("monitoring") : NULL;
	int tool = monitoring ? claim_tool(monitoring, -1) : -1;

	if (tool < 0)
		return;

	/* Each change of the events is a new version. */
	for (unsigned i = 0; i < earlier_interpreters; i++) {
		monitor_set_events(monitoring, tool, 1);
		monitor_set_events(monitoring, tool, 0);
	}
	release_tool(monitoring, tool);
}
