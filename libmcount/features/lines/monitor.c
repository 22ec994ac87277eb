#include "libmcount/features/lines/monitor.h"

#include "libmcount/cpython/objects.h"
#include "libmcount/features/lines/lines.h"
#include "libmcount/features/lines/positions.h"
#include "libmcount/python/monitor_hook.h"
#include "utils/format/method.h"

/*
 * Local events have to be taken off each code object again, and those cannot be listed. So each
 * interpreter's private dictionary holds a list of weak references to them, under this key.
 */
#define LIST_KEY "xtrace.lines"
#define MIN_SWEPT_SIZE 64

#define INSTRUCTION_EVENT (1L << 6)

/* Python keeps an object for each int up to this. */
#define LAST_SMALL_INT(version) ((version) >= PY(3, 15) ? 1024u : 256u)

static long own_events; /* their bits, once they have callbacks */
static PyObject *disable;

/* From 3.13 an extension may fire events of its own, with any object in the code's place. */
static handle_t chosen(PyObject *object)
{
	return likely(python_type(object) == python.code_type) ? lines_chosen(object) : 0;
}

MONITOR_CALLBACK(on_line)
{
	handle_t handle = chosen(args[0]);

	if (unlikely(!handle))
		return python.none;

	uint32_t line = (uint32_t)python.as_long(args[1]);

	lines_begin(handle, line, line > LAST_SMALL_INT(python.layout.version));
	return python.none;
}

/* A loop that stays on one line has no LINE events. sys.settrace counts each of its turns. */
MONITOR_CALLBACK(on_jump)
{
	handle_t handle = chosen(args[0]);

	if (!handle)
		return python.none;

	long from = python.as_long(args[1]), to = python.as_long(args[2]);
	uint32_t line = to <= from ? positions_find(args[0], to).line : 0;

	if (!line || line != positions_find(args[0], from).line) {
		python.retain(disable);
		return disable;
	}
	lines_begin(handle, line, 0);
	return python.none;
}

static const struct method_definition callbacks[] = {
	{ "LINE", (uintptr_t)on_line, METH_FASTCALL_KEYWORDS, NULL },
	{ "JUMP", (uintptr_t)on_jump, METH_FASTCALL_KEYWORDS, NULL },
};

static PyObject *private_dictionary(void)
{
	return python.interpreter_dict(python_interpreter());
}

static bool set_events(PyObject *monitoring, int tool, PyObject *code, long events)
{
	AUTO_RELEASE PyObject *result =
		python.call_method(monitoring, "set_local_events", "iOl", tool, code, events);

	python.error_clear();
	return result != NULL;
}

/* Sets the events of all the listed code. Returns a new list of what is still wanted, borrowed. */
static PyObject *sweep(PyObject *monitoring, int tool, long events)
{
	PyObject *old = python_item(private_dictionary(), LIST_KEY);
	AUTO_RELEASE PyObject *list = python.list_new(0);

	for (ssize_t i = 0; old && list && i < python.list_size(old); i++) {
		AUTO_RELEASE PyObject *code = python.call(python.list_get(old, i));

		if (code && chosen(code) && set_events(monitoring, tool, code, events))
			python.list_append(list, python.list_get(old, i));
	}

	bool is_kept = list && private_dictionary() &&
		       python.dict_set(private_dictionary(), LIST_KEY, list) == 0;

	python.error_clear();
	return is_kept ? list : NULL;
}

static bool keep(PyObject *monitoring, int tool, PyObject *code)
{
	static _Atomic ssize_t sweep_at = MIN_SWEPT_SIZE;
	PyObject *list = python_item(private_dictionary(), LIST_KEY);

	if (!list || python.list_size(list) >= sweep_at) {
		list = sweep(monitoring, tool, own_events);
		sweep_at = list ? 2 * python.list_size(list) + MIN_SWEPT_SIZE : 0;
	}

	AUTO_RELEASE PyObject *reference = list ? python.weak_new(code, NULL) : NULL;

	return reference && python.list_append(list, reference) == 0;
}

static long events_of(PyObject *result)
{
	long events = result ? python.as_long(result) : 0;

	python.release(result);
	python.error_clear();
	return events;
}

/*
 * When two tools first want the same event of a code object, Python forgets who wanted its
 * INSTRUCTION events. So ask for those again, in the name of each tool that has them.
 */
static void renew_instruction_events(PyObject *monitoring, PyObject *code)
{
	for (int tool = 0; tool < MONITOR_TOOLS; tool++) {
		long all = events_of(python.call_method(monitoring, "get_events", "i", tool));
		long own = events_of(
			python.call_method(monitoring, "get_local_events", "iO", tool, code));

		if (!((all | own) & INSTRUCTION_EVENT))
			continue;
		monitor_set_events(monitoring, tool, all & ~INSTRUCTION_EVENT);
		set_events(monitoring, tool, code, own & ~INSTRUCTION_EVENT);
		set_events(monitoring, tool, code, own);
		monitor_set_events(monitoring, tool, all);
	}
}

void line_monitor_add(void *code)
{
	PyObject *monitoring = python.sys_get("monitoring");
	int tool = monitor_own_tool();

	if (tool >= 0 && keep(monitoring, tool, code) &&
	    set_events(monitoring, tool, code, own_events))
		renew_instruction_events(monitoring, code);
	else
		lines_note_loss(lines_chosen(code),
				python.is_initialized() ? "sys.monitoring had no place for xtrace"
							: LINES_TOO_LATE);
	python.error_clear();
}

void line_monitor_change_tool(void *monitoring, int tool, bool is_taken)
{
	if (!recording.has_lines)
		return;

	/* The module keeps this object, which is the same in every interpreter. */
	disable = python_item(python.module_dict(monitoring), "DISABLE");
	disable = disable ? disable : python.none;
	for (size_t i = 0; i < COUNT_OF(callbacks); i++)
		own_events |= monitor_register(monitoring, tool, &callbacks[i], is_taken);
	sweep(monitoring, tool, is_taken ? own_events : 0);
}
