#include "libmcount/python/python.h"

#include <string.h>

#include "libmcount/builtins/builtins.h"
#include "libmcount/lookup.h"
#include "libmcount/process.h"
#include "libmcount/python/api.h"
#include "libmcount/python/code.h"
#include "libmcount/python/hooks.h"
#include "libmcount/python/startup.h"
#include "libmcount/runtime.h"

/* The head of the list of audit hooks lies within this much of _PyRuntime (3.8 to 3.15). */
#define AUDIT_HEAD_REACH(version)                                                                  \
	((version) >= PY(3, 11) ? 16384u : (version) == PY(3, 8) ? 1464u : 656u)

struct audit_entry {
	struct audit_entry *next;
	int (*hook)(const char *, PyObject *, void *);
};

static struct audit_entry **audit_head;
static bool waiting;		 /* for an interpreter to start */
static uintptr_t object_address; /* one inside python.object */

static void wait_for_start(void);

static void on_finalised(void)
{
	startup_begin();
	builtins_end();
	wait_for_start();
}

static enum python_hook choose_hook(void)
{
	int version = python.layout.version;
	enum python_hook wanted = runtime.control->hook;
	/* Only the frame hook stands around a call, as the interpreter's own functions do. */
	bool monitors = version >= PY(3, 12) && !runtime.control->interpreter;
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

/* Runs with the interpreter's lock held, early in its initialisation. */
static int install(void *unused)
{
	static unsigned starts;
	(void)unused;
	waiting = false;
	python.at_exit(on_finalised);
	if (!code_setup()) {
		python_gap("has no room to keep function ids, so it ran untraced");
		return 0;
	}
	startup_begin();
	builtins_begin();
	if (python.layout.version == PY(3, 12))
		monitor_skip_versions(starts++);
	if (python.hook == PYTHON_HOOK_FRAME)
		frame_hook_install();
	else if (python.hook == PYTHON_HOOK_MONITOR)
		monitor_hook_install();
	else
		profile_hook_install();
	return 0;
}

/*
 * Left in place, the hook would slow down every audited operation, and a debug allocator would
 * abort on freeing its entry. The entry is leaked, as the caller goes on to read it.
 */
static int on_audit_event(const char *event, PyObject *arguments, void *data)
{
	/* Before the first import there may be no sys module yet. */
	bool ready = python.layout.version < PY(3, 11) || strcmp(event, "import") == 0 ||
		     python.is_initialized();

	(void)arguments;
	if (!waiting || !ready)
		return 0;
	if (audit_head && *audit_head && (*audit_head)->hook == on_audit_event)
		*audit_head = (*audit_head)->next;
	return install(data);
}

/* Where the list's head is changes even between patch releases, so see which word it alters. */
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

/* From 3.8 a pending call cannot be added this early; before, there are no audit hooks. */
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

static void take_control(void *object)
{
	object_address = (uintptr_t)((struct link_map *)object)->l_ld;
	if (!python_bind(object))
		return;
	python.hook = choose_hook();
	if (python.hook != PYTHON_HOOK_DEFAULT)
		wait_for_start();
}

void python_look(void)
{
	for (const struct link_map *object = lookup_first_object(); object && !python.object;
	     object = object->l_next)
		if (lookup_in(object, "Py_GetVersion"))
			runtime_call(take_control, (void *)object);
}

void python_forget_unloaded(void)
{
	struct dl_phdr_info holder;

	if (python.object && !lookup_holder(object_address, &holder))
		python.object = NULL;
}
