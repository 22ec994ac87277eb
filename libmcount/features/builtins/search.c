/*
 * Hooks what a running interpreter has loaded unseen, in steps between which the program may run.
 *
 * The functions that make types and builtins are hooked first. So what appears later is hooked as
 * it appears, and each stage only has to go through what there was when it began. Its list holds
 * weak references, so that the program's objects die when they would have.
 */
#include <stdlib.h>
#include <time.h>

#include "libmcount/core/runtime.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/features/builtins/builtins.h"
#include "libmcount/features/builtins/discover.h"
#include "libmcount/features/builtins/libraries.h"
#include "libmcount/os/lookup.h"

/* What the current stage has yet to visit. The last item is next. */
static struct {
	void **items;
	size_t count, capacity;
} list;

static bool push(void *item)
{
	if (item && list.count == list.capacity) {
		size_t capacity = 2 * list.capacity + 1024;
		void **items = realloc(list.items, capacity * sizeof(*items));

		if (items) {
			list.items = items;
			list.capacity = capacity;
		}
	}
	if (!item || list.count == list.capacity) {
		process_gap("out of memory; some of Python's calls to C functions are left out", 0);
		return false;
	}
	list.items[list.count++] = item;
	return true;
}

static void push_weakly(PyObject *object)
{
	PyObject *reference = python.weak_new(object, NULL);

	python.error_clear();
	if (!push(reference))
		python.release(reference);
}

/* Of two names for one function, the first that is found wins. So keep Python's order. */
static void reverse_from(size_t first)
{
	for (size_t end = list.count; first + 1 < end; first++, end--) {
		void *item = list.items[first];

		list.items[first] = list.items[end - 1];
		list.items[end - 1] = item;
	}
}

static void push_libraries(void)
{
	for (const struct link_map *object = lookup_first_object(); object; object = object->l_next)
		if (object->l_ld)
			push(object->l_ld);
}

static void list_libraries(void)
{
	modules_hold(runtime_call_plain, push_libraries);
}

static void visit_library(void *address)
{
	modules_hold(libraries_prepare_extension, address);
}

static void list_types(void)
{
	push_weakly(type_base(python.type_type));
}

static void visit_type(void *type)
{
	AUTO_RELEASE PyObject *subclasses = type_subclasses(type);
	size_t first = list.count;

	discover_type(type);
	for (ssize_t i = 0; subclasses && i < python.tuple_size(subclasses); i++)
		if (type_base(python.tuple_get(subclasses, i)) == type)
			push_weakly(python.tuple_get(subclasses, i));
	reverse_from(first);
}

static bool push_module(PyObject *module, void *unused UNUSED)
{
	if (object_is_instance(module, python.module_type))
		push_weakly(module);
	return false;
}

static void list_modules(void)
{
	object_each_value(objects_modules(), push_module, NULL);
}

static const struct stage {
	void (*begin)(void);
	void (*visit)(void *item);
	bool is_weak;
} stages[] = {
	{ NULL, NULL, false }, /* no search is under way */
	{ discover_makers, NULL, false },
	{ list_libraries, visit_library, false },
	{ list_types, visit_type, true },
	{ list_modules, discover_loaded_module, true },
	{ discover_labels, NULL, false },
};

static size_t stage;
static bool has_unseen;
static struct module *lifted; /* this and those after it lack their patches */

void builtins_note_unseen(void)
{
	has_unseen = true;
}

void builtins_note_lifted(void)
{
	lifted = modules_first();
}

bool builtins_has_unseen(void)
{
	return has_unseen || stage || lifted;
}

void builtins_forget_search(void)
{
	stage = list.count = 0;
}

void builtins_note_import(void)
{
	has_unseen |= lifted != NULL;
}

void builtins_abandon_search(void)
{
	while (stages[stage].is_weak && list.count)
		python.release(list.items[--list.count]);
	has_unseen |= stage != 0;
	builtins_forget_search();
}

static void visit_next(void)
{
	void *item = list.items[--list.count];

	if (!stages[stage].is_weak) {
		stages[stage].visit(item);
		return;
	}

	AUTO_RELEASE PyObject *object = python.call_with(item, NULL);

	python.release(item);
	if (object && object != python.none)
		stages[stage].visit(object);
	python.error_clear();
}

static void begin_next_stage(void)
{
	if (!stage)
		has_unseen = false;
	free(list.items);
	list.items = NULL;
	list.capacity = 0;
	stage = (stage + 1) % COUNT_OF(stages);
	if (stages[stage].is_weak && !python.weak_new)
		python_gap("cannot be searched for the C functions that it loaded while stopped, "
			   "so some of their calls are left out");
	else if (stage)
		stages[stage].begin();
	reverse_from(0);
}

static bool search(uint64_t until)
{
	while (builtins_has_unseen()) {
		if (until != BUILTINS_NO_HURRY && sys_read_clock(CLOCK_MONOTONIC) >= until)
			return false;
		if (lifted) {
			callables_set_patched(lifted, true);
			lifted = lifted->next;
		} else if (list.count) {
			visit_next();
		} else {
			begin_next_stage();
		}
	}
	return true;
}

/* Returns whether the function's result is true. */
static bool call_collector(const char *function)
{
	PyObject *module = python_item(objects_modules(), "gc");
	AUTO_RELEASE PyObject *result = module ? python.call_method(module, function, NULL) : NULL;
	bool is_true = result && python.as_long(result) > 0;

	python.error_clear();
	return is_true;
}

/*
 * The weak references would start a collection, and so the program's finalisers. Before 3.10
 * objects_call() cannot hold that back, but qualname.c has imported the gc module.
 */
bool builtins_find_unseen(uint64_t until)
{
	bool collects = !python.gc_disable && builtins_has_unseen() && call_collector("isenabled");

	if (collects)
		call_collector("disable");

	bool is_done = search(until);

	if (collects)
		call_collector("enable");
	return is_done;
}
