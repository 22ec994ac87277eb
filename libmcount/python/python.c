#include "libmcount/python/python.h"

#include <stdlib.h>
#include <string.h>

#include "arch/valgrind.h"
#include "libmcount/core/feature.h"
#include "libmcount/core/process.h"
#include "libmcount/core/runtime.h"
#include "libmcount/cpython/api.h"
#include "libmcount/cpython/embedded.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/os/lookup.h"
#include "libmcount/python/code.h"
#include "libmcount/python/direct.h"
#include "libmcount/python/evaluator.h"
#include "libmcount/python/hooks.h"
#include "libmcount/python/profile_hook.h"
#include "libmcount/python/qualname.h"
#include "libmcount/python/stack.h"
#include "libmcount/python/startup.h"

/* The head of the list of audit hooks lies within this much of _PyRuntime (3.8 to 3.15). */
#define AUDIT_HEAD_REACH(version)                                                                  \
	((version) >= PY(3, 11) ? 16384u : (version) == PY(3, 8) ? 1464u : 656u)

struct audit_entry {
	struct audit_entry *next;
	int (*hook)(const char *, PyObject *, void *);
};

static struct audit_entry **audit_head;
static struct audit_entry *volatile unlinked_entry; /* kept so that no leak checker reports it */
static bool waiting;				    /* for an interpreter to start */
static bool is_bound;
static bool is_unhooked;
static uintptr_t object_address;   /* an address inside python.object */
static PyObject *main_interpreter; /* once it is traced */
static int (*init_module)(PyObject *module, PyObject *arguments, PyObject *keywords);

static void wait_for_start(void);
static int on_init_module(PyObject *module, PyObject *arguments, PyObject *keywords);

static void on_finalised(void)
{
	main_interpreter = NULL;
	is_unhooked = false;
	direct_close();
	evaluator_forget();
	startup_begin();
	FEATURES_TELL(interpreter_ended);
	wait_for_start();
}

static enum python_hook choose_hook(void)
{
	int version = python.layout.version;
	enum python_hook wanted = recording.control->hook;
	/* In 3.14, sys.monitoring reads uninitialised memory, which valgrind would report. */
	bool would_alarm = version == PY(3, 14) && arch_is_under_valgrind();
	/* --interpreter needs the frame hook: only that nests with the interpreter's functions. */
	bool monitors = version >= PY(3, 12) && !recording.control->interpreter && !would_alarm;
	enum python_hook usual = monitors	       ? PYTHON_HOOK_MONITOR
				 : version >= PY(3, 6) ? PYTHON_HOOK_FRAME
						       : PYTHON_HOOK_PROFILE;

	if (wanted == PYTHON_HOOK_MONITOR && version < PY(3, 12))
		python_gap("has no sys.monitoring, so it ran untraced; leave out --hook");
	else if (wanted == PYTHON_HOOK_FRAME && version < PY(3, 6))
		python_gap("has no frame evaluation hook, so it ran untraced; leave out --hook");
	else
		return wanted == PYTHON_HOOK_DEFAULT ? usual : wanted;
	return PYTHON_HOOK_DEFAULT;
}

/* Python refuses to start with perf's trampolines if the PEP 523 slot is taken (3.12+). */
static bool wants_trampolines(void)
{
	static const char *const variables[] = { "PYTHONPERFSUPPORT", "PYTHON_PERF_JIT_SUPPORT" };
	PyObject *options = python.sys_get("_xoptions");

	for (size_t i = 0; i < COUNT_OF(variables); i++) {
		const char *value = getenv(variables[i]);

		if (value && strtol(value, NULL, 10) != 0)
			return true;
	}
	return python_item(options, "perf") || python_item(options, "perf_jit");
}

/* From 3.12, lines come through sys.monitoring under every hook. */
static bool monitors_only_lines(void)
{
	return recording.has_lines && python.layout.version >= PY(3, 12) &&
	       python.hook != PYTHON_HOOK_MONITOR;
}

static void install_hook(void)
{
	main_interpreter = python_interpreter();
	if (python.layout.version >= PY(3, 12) && wants_trampolines())
		python.hook = PYTHON_HOOK_MONITOR;
	if (python.hook == PYTHON_HOOK_FRAME)
		frame_hook_install();
	else if (python.hook == PYTHON_HOOK_MONITOR)
		monitor_hook_install();
	else
		profile_hook_install();
	if (monitors_only_lines())
		monitor_hook_install();

	/* On 2.7 the profile hook reaches every thread state, and so subinterpreters, by itself. */
	if (python.layout.version != PY(2, 7))
		python_wrap_slot(python.module_type, TYPE_INIT, on_init_module,
				 (void **)&init_module);
}

/* Runs with the GIL held, early in the interpreter's initialisation. */
static int install(void *unused UNUSED)
{
	static unsigned starts;
	bool is_wanted = waiting && !recording_is_over() && python.hook != PYTHON_HOOK_DEFAULT;

	waiting = false;
	if (!is_wanted)
		return 0;
	python.at_exit(on_finalised);
	if (!code_setup()) {
		python_gap("has no room to keep function ids, so it ran untraced");
		return 0;
	}
	startup_begin();
	FEATURES_TELL(interpreter_starts);
	if (python.layout.version == PY(3, 12))
		monitor_skip_versions(starts++);
	install_hook();
	return 0;
}

const char *python_join(void)
{
	enum python_hook hook = choose_hook();

	if (hook == PYTHON_HOOK_DEFAULT)
		return "this Python does not have that hook; leave out --hook";
	if (main_interpreter) {
		if (is_unhooked)
			python.hook = hook;
		python_set_hooked(true);
		startup_log();
		return NULL;
	}
	if (!code_setup())
		return "other tools have taken all of co_extra";
	waiting = python.starting = false;
	python.at_exit(on_finalised);
	python.hook = hook;
	install_hook();
	startup_finish();
	FEATURES_TELL(interpreter_joined);
	qualname_note_unseen();
	qualname_recover();
	return NULL;
}

bool python_is_traced(void)
{
	return main_interpreter != NULL;
}

bool python_is_in_main(void)
{
	return python_interpreter() == main_interpreter;
}

bool python_is_at_hand(void)
{
	return main_interpreter && !python.starting && objects_may_be_used() && python_is_in_main();
}

void python_call_soon(int (*function)(void *))
{
	if (main_interpreter && python.is_initialized())
		python.add_pending_call(function, NULL);
}

static bool remove_hook(void)
{
	if (python.hook == PYTHON_HOOK_MONITOR) {
		monitor_hook_remove();
		return true;
	}

	/*
	 * From 3.12, code that is specialised meanwhile could bypass the frame hook, and the
	 * profile hook cannot be given back to other threads. So those two stay until the recording
	 * is over.
	 */
	bool may_go = recording_is_over() ? python.layout.version >= PY(3, 6)
					  : python.hook == PYTHON_HOOK_FRAME &&
						    python.layout.version < PY(3, 12);

	if (!may_go || !evaluator_remove())
		return false;
	if (python.hook == PYTHON_HOOK_PROFILE)
		profile_hook_remove();
	if (monitors_only_lines())
		monitor_hook_remove();
	return true;
}

void python_set_hooked(bool wanted)
{
	if (wanted != is_unhooked || (!wanted && !remove_hook()))
		return;
	if (wanted)
		install_hook();
	is_unhooked = !wanted;
	qualname_note_unseen();
}

static void install_in_subinterpreter(void)
{
	bool monitors = python.hook == PYTHON_HOOK_MONITOR;

	if (!code_extend() || (!monitors && !evaluator_extend()))
		process_gap("another tool has xtrace's place in a subinterpreter, so it ran "
			    "untraced",
			    0);
	else if (monitors)
		monitor_hook_install();
	else if (python.hook == PYTHON_HOOK_PROFILE)
		profile_hook_extend();
	if (monitors_only_lines())
		monitor_hook_install();
}

/* Each interpreter makes this module once, before it has streams or has imported any file. */
static bool is_interpreter_starting(PyObject *arguments)
{
	if (python.sys_get("__stdout__") || python.tuple_size(arguments) != 1)
		return false;

	AUTO_FREE char *name = python_text(python.tuple_get(arguments, 0));

	return name && strcmp(name, "_frozen_importlib_external") == 0;
}

/*
 * Hooks new subinterpreters, which inherit no hook. An audit hook could announce them, but would
 * slow down id(). This also catches a second start of 3.7, which forgets its pending calls.
 */
static int on_init_module(PyObject *module, PyObject *arguments, PyObject *keywords)
{
	evaluator_check();
	if (python_interpreter() != main_interpreter && is_interpreter_starting(arguments)) {
		if (main_interpreter && !recording_is_over())
			install_in_subinterpreter();
		else if (!main_interpreter && python.layout.version == PY(3, 7))
			install(NULL);
	}
	return init_module(module, arguments, keywords);
}

/*
 * Unlinks our audit hook, which would slow down every audited operation, and whose entry a debug
 * allocator would abort on freeing. The entry is leaked, because our caller goes on to read it.
 */
static int on_audit_event(const char *event, PyObject *arguments UNUSED, void *data)
{
	/* Before the first import there may be no sys module yet. */
	bool ready = python.layout.version < PY(3, 11) || strcmp(event, "import") == 0 ||
		     python.is_initialized();

	if (!waiting || !ready)
		return 0;
	if (audit_head && *audit_head && (*audit_head)->hook == on_audit_event) {
		unlinked_entry = *audit_head;
		*audit_head = unlinked_entry->next;
	}
	return install(data);
}

/* The list head's offset varies even between patch releases, so find the word that changes. */
static void add_audit_hook(void)
{
	size_t size = AUDIT_HEAD_REACH(python.layout.version);
	void **before = sys_map(size);

	if (before)
		memcpy(before, python.runtime, size);
	python.add_audit_hook(on_audit_event, NULL);
	if (!before)
		return;

	size_t changes = 0;

	for (size_t i = 0; i < size / sizeof(void *); i++) {
		if (before[i] != python.runtime[i]) {
			audit_head = (struct audit_entry **)&python.runtime[i];
			changes++;
		}
	}
	if (changes != 1)
		audit_head = NULL;
	sys(munmap, before, size);
}

/* From 3.8 a pending call cannot be added this early, and before 3.8 there are no audit hooks. */
static void wait_for_start(void)
{
	waiting = true;
	if (python.layout.version >= PY(3, 8)) {
		add_audit_hook();
		return;
	}
	if (python.layout.version == PY(3, 7))
		python.runtime_initialize();
	python.add_pending_call(install, NULL);
}

static const struct link_map *find_object(void)
{
	const struct link_map *object = lookup_first_object();

	while (object && !lookup_in(object, "Py_GetVersion"))
		object = object->l_next;
	return object;
}

static bool bind_to(const struct link_map *object)
{
	object_address = (uintptr_t)object->l_ld;
	is_bound = python_bind(object);
	return is_bound;
}

static void expect_start(void)
{
	python.hook = choose_hook();
	if (python.hook != PYTHON_HOOK_DEFAULT && !waiting)
		wait_for_start();
}

static void take_control(void *object)
{
	if (bind_to(object))
		expect_start();
}

void python_look(void)
{
	const struct link_map *object = python.object ? NULL : find_object();

	if (object)
		runtime_call(take_control, (void *)object);
}

void python_expect(void)
{
	if (!python.object)
		python_look();
	else if (is_bound && !main_interpreter)
		expect_start();
}

void python_note_library(const struct link_map *library)
{
	stack_note_library(library);
	if (library == python.object || lookup_in(library, "Py_GetVersion") ||
	    !embedded_is_in(library))
		return;
	if (python.object || find_object())
		process_gap("a binary holds a second Python interpreter, whose calls are left out",
			    0);
	else if (embedded_open(library))
		take_control((void *)library);
	else
		process_gap("a binary holds a Python interpreter and has no symbols for it, so its "
			    "calls are left out; link it with -rdynamic, or do not strip it",
			    0);
}

bool python_find(void)
{
	const struct link_map *object = python.object ? NULL : find_object();

	return object ? bind_to(object) : is_bound;
}

void python_forget_unloaded(void)
{
	struct dl_phdr_info holder;

	if (python.object && !lookup_holder(object_address, &holder)) {
		python.object = NULL;
		waiting = false;
		embedded_close();
		direct_forget();
		evaluator_forget();
	}
}
