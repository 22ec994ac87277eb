#include "libmcount/features/builtins/compiled.h"

#include <stdlib.h>
#include <string.h>

#include "libmcount/code/apply.h"
#include "libmcount/cpython/exports.h"
#include "libmcount/features/builtins/builtins.h"
#include "libmcount/features/builtins/families.h"
#include "libmcount/native/native.h"
#include "libmcount/os/lookup.h"

/* How far to look into classes, and into what wraps a function. */
#define MAX_NESTING 6

/* The index of the body's argument that is the function's object. */
#define BODY_SELF 1

/* The modules that have been searched. There are none until a compiled module has been imported. */
static struct address_map searched = ADDRESS_MAP_EMPTY;
static bool has_searched;

/* Releases move the body's field, but it is always the first that points at the binary's code. */
static size_t find_body(PyObject *function, const struct module *library)
{
	const uintptr_t *words = (const uintptr_t *)function;
	size_t count = OBJECT_FIELD(size_t, python_type(function), TYPE_BASICSIZE) / sizeof(*words);

	for (size_t i = python.layout.object_size / sizeof(*words); i < count && i <= UINT8_MAX;
	     i++) {
		const ElfW(Phdr) *segment = lookup_segment(&library->object, words[i]);

		if (segment && (segment->p_flags & PF_X))
			return words[i] == object_vectorcall(function) ? 0 : i;
	}
	return 0;
}

/* `argument` of a shared entry is the index of the word of each object that points at its body. */
static uintptr_t body_of(const struct callable *entry, PyObject *function)
{
	return entry->argument ? ((const uintptr_t *)function)[entry->argument] : 0;
}

struct meeting {
	struct callable *entry;
	PyObject *function;
};

static void hook_body(void *argument)
{
	const struct meeting *meeting = argument;
	struct callable *entry = meeting->entry;

	if (!entry->is_checked) {
		entry->argument = (uint8_t)find_body(meeting->function, entry->module);
		entry->is_checked = true;
		if (entry->argument)
			apply_refuse(entry->module,
				     "each is hooked when the interpreter first calls it",
				     "nested functions");
		else
			apply_refuse(entry->module, "their layout is not known",
				     "compiled functions");
	}

	uintptr_t address = body_of(entry, meeting->function);
	AUTO_FREE char *name = object_text(meeting->function, "__name__");
	struct callable *body = callables_hook(address, ROLE_OBJECT, NULL, name ? name : "");

	if (body && body->role == ROLE_OBJECT)
		body->argument = BODY_SELF;
}

void compiled_meet(struct callable *entry, PyObject *function)
{
	if (!entry->is_checked || (entry->argument && !callables_find(body_of(entry, function))))
		objects_call(hook_body, &(struct meeting){ entry, function });
}

static void hook_function(PyObject *function)
{
	PyObject *type = python_type(function);
	uintptr_t vectorcall = object_vectorcall(function);
	struct callable *entry =
		callables_hook(vectorcall ? vectorcall : type_slot(type, TYPE_CALL),
			       ROLE_ENTERS_BODY, type_name(type), "__call__");

	if (entry)
		compiled_meet(entry, function);
}

struct scope {
	PyObject *module_name;
	unsigned depth;
};

static bool is_defined_in(PyObject *type, PyObject *module_name)
{
	AUTO_FREE char *own =
		python_text(python_item(OBJECT_FIELD(PyObject *, type, TYPE_DICT), "__module__"));
	AUTO_FREE char *wanted = python_text(module_name);

	return own && wanted && strcmp(own, wanted) == 0;
}

static bool search_value(PyObject *value, void *context);

/* A decorator's wrapper holds the function in a cell. */
static void search_closure(PyObject *function, struct scope *scope)
{
	AUTO_RELEASE PyObject *cells = python.attribute(function, "__closure__");
	bool has_cells = cells && type_has(python_type(cells), TYPE_IS_TUPLE);

	for (ssize_t i = 0; has_cells && i < python.tuple_size(cells); i++) {
		AUTO_RELEASE PyObject *held =
			python.attribute(python.tuple_get(cells, i), "cell_contents");

		python.error_clear();
		if (held && !object_is_type(held))
			search_value(held, scope);
	}
	python.error_clear();
}

static bool search_value(PyObject *value, void *context)
{
	const struct scope *scope = context;
	struct scope inner = { scope->module_name, scope->depth + 1 };
	PyObject *type = python_type(value);
	const struct family *family = family_named(type_name(type));

	if (inner.depth > MAX_NESTING)
		return false;
	if (family && family->module_mark) {
		hook_function(value);
		search_closure(value, &inner);
	} else if (object_is_type(value) && is_defined_in(value, scope->module_name)) {
		object_each_value(OBJECT_FIELD(PyObject *, value, TYPE_DICT), search_value, &inner);
	} else if (object_wrapped_method(value)) {
		search_value(object_wrapped_method(value), &inner);
	}
	return false;
}

void compiled_take_module(PyObject *module)
{
	PyObject *globals = python.module_dict(module);

	if (python.layout.version < PY(3, 6) || !family_has_compiled(globals))
		return;
	has_searched = true;
	object_each_value(globals, search_value,
			  &(struct scope){ python_item(globals, "__name__"), 0 });
}

static bool take_if_new(PyObject *module, void *unused UNUSED)
{
	if (address_map_get(&searched, (uintptr_t)module) ||
	    !object_is_instance(module, python.module_type))
		return false;
	compiled_take_module(module);
	if (!exports_is_initializing(python.module_dict(module)))
		process_store(&searched, (uintptr_t)module, 1);
	return false;
}

static void take_new_modules(void)
{
	object_each_value(objects_modules(), take_if_new, NULL);
}

/* The modules inside one binary are run by the compiler's own loader, and not through _imp. */
void builtins_end_import(void)
{
	if (has_searched && native_is_dormant)
		builtins_note_unseen();
	else if (has_searched && recording.control->libcall)
		objects_run(take_new_modules);
}
