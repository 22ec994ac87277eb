#include "libmcount/features/builtins/discover.h"

#include <string.h>

#include "libmcount/core/runtime.h"
#include "libmcount/features/builtins/arrays.h"
#include "libmcount/features/builtins/bindings.h"
#include "libmcount/features/builtins/builtins.h"
#include "libmcount/features/builtins/compiled.h"
#include "libmcount/features/builtins/families.h"
#include "libmcount/features/builtins/labels.h"
#include "libmcount/features/builtins/libraries.h"
#include "libmcount/features/builtins/names.h"
#include "libmcount/features/builtins/numpy.h"
#include "libmcount/features/builtins/operators.h"
#include "libmcount/native/native.h"
#include "utils/format/method.h"
#include "utils/format/name.h"

/* How far to look into a new module's submodules and classes. */
#define MAX_NESTING 4

/* PyType_Slot and PyType_Spec */
struct type_slot {
	int id;
	void *value;
};

struct type_spec {
	const char *name;
	int sizes[2];
	unsigned flags;
	const struct type_slot *slots;
};

enum {
	SLOT_CALL = 50,
	SLOT_DEALLOC = 52,
	SLOT_INIT = 60,
	SLOT_METHODS = 64,
	SLOT_NEW = 65,
	SLOT_VECTORCALL = 82,
	SLOT_MORE = 92,	    /* further PySlots */
	SLOT_MORE_OLD = 93, /* further PyType_Slots */
	SLOT_NAME = 95
};

/* 3.15's PySlot */
struct new_slot {
	uint16_t id, flags;
	void *value;
};

/* Python refuses lists of slots that are nested more deeply. */
#define MAX_SLOT_NESTING 5

/* The functions that make types and builtins. The interpreter's own calls may be inlined. */
static const struct {
	const char *symbol;
	enum role role;
	uint8_t argument;
} makers[] = {
	{ "PyType_Ready", ROLE_READIES_TYPE, 0 },
	{ "PyType_FromSpec", ROLE_MAKES_TYPE, 0 },
	{ "PyType_FromSpecWithBases", ROLE_MAKES_TYPE, 0 },
	{ "PyType_FromModuleAndSpec", ROLE_MAKES_TYPE, 1 },
	{ "PyType_FromMetaclass", ROLE_MAKES_TYPE, 2 },
	{ "PyType_FromSlots", ROLE_MAKES_TYPE_FROM_SLOTS, 0 },
	{ "PyCFunction_NewEx", ROLE_MAKES_BUILTIN, 0 },
	{ "PyCMethod_New", ROLE_MAKES_BUILTIN, 0 },
};

static bool is_owner(const char *owner, const char *name)
{
	size_t length = strlen(owner);

	return strncmp(name, owner, length) == 0 && name + length + 1 == names_last(name);
}

static void add_method(const struct method_definition *method, const char *owner)
{
	struct callable *callable =
		callables_hook(method->function, ROLE_METHOD, owner, method->name);

	if (!callable || callable->role != ROLE_METHOD)
		return;
	if (owner && !callable->has_owner) {
		callable->name = callables_join(owner, name_unfused(method->name));
		callable->has_owner = true;
	} else if (owner && !(callable->flags & PATCH_SHARED) && !is_owner(owner, callable->name)) {
		callable->flags |= PATCH_SHARED;
		callables_settle(callable, HANDLE_ASK);
	}
	if (callable->flags & PATCH_METHOD)
		return;

	uint16_t convention = (unsigned)method->flags & METH_CONVENTIONS;

	callable->convention =
		!callable->definition || callable->convention == convention ? convention : 0;
	if (callable->definition && strcmp(names_last(callable->name), method->name) != 0)
		callable->is_misnamed = true;
	callable->definition = method;
}

static void add_methods(const struct method_definition *method, const char *owner)
{
	for (; method && method->name; method++)
		add_method(method, owner);
}

/* The role of the function through which a family's objects are called. */
static enum role role_of_call(const struct family *family)
{
	return !family ? ROLE_TYPE_CALL : family->module_mark ? ROLE_ENTERS_BODY : ROLE_OBJECT;
}

static void add_slot(const char *type_name, int id, void *value)
{
	uintptr_t function = (uintptr_t)value;

	if (id == SLOT_METHODS)
		add_methods(value, type_name);
	else if (id == SLOT_CALL && family_named(type_name))
		callables_hook(function, role_of_call(family_named(type_name)), type_name,
			       "__call__");
	else if (id == SLOT_CALL && !objects_in_interpreter(function) &&
		 !bindings_is_cython(type_name))
		callables_hook(function, ROLE_TYPE_CALL, type_name, "__call__");
	else if (id == SLOT_DEALLOC && python.layout.free_threaded &&
		 (family_named(type_name) || strstr(type_name, "pybind11_detail")))
		callables_hook(function, ROLE_FREES, type_name, "tp_dealloc");
	else if (id == SLOT_VECTORCALL)
		callables_hook(function, ROLE_TYPE_VECTORCALL, NULL, type_name);
	else if (id == SLOT_NEW)
		callables_hook(function, ROLE_TYPE_NEW, type_name, "__new__");
	else if (id == SLOT_INIT)
		callables_hook(function, ROLE_TYPE_INIT, type_name, "__init__");
}

/* With `adds`, hooks the slots of the type `*name`. Without, only finds the name among them. */
static void read_slots(const char **name, bool adds, int kind, const void *list, unsigned depth)
{
	for (size_t i = 0; list && depth <= MAX_SLOT_NESTING; i++) {
		const struct type_slot *old = (const struct type_slot *)list + i;
		const struct new_slot *slot = (const struct new_slot *)list + i;
		int id = kind == SLOT_MORE ? slot->id : old->id;
		void *value = kind == SLOT_MORE ? slot->value : old->value;

		if (!id)
			break;
		if (id == SLOT_MORE || id == SLOT_MORE_OLD)
			read_slots(name, adds, id, value, depth + 1);
		else if (adds)
			add_slot(*name, id, value);
		else if (id == SLOT_NAME)
			*name = value;
	}
}

static void add_spec(void *argument)
{
	const struct type_spec *spec = argument;
	const char *name = spec->name;

	if (name)
		read_slots(&name, true, SLOT_MORE_OLD, spec->slots, 0);
}

/* Makes two passes, because the name may be the last slot. */
static void add_new_slots(void *list)
{
	const char *name = NULL;

	read_slots(&name, false, SLOT_MORE, list, 0);
	if (name)
		read_slots(&name, true, SLOT_MORE, list, 0);
}

/* Such a slot holds the interpreter's generic look-up of the method, which is not to be hooked. */
static bool is_set_by_attribute(PyObject *type, int id)
{
	PyObject *dictionary =
		type_has(type, TYPE_IS_ON_HEAP) ? OBJECT_FIELD(PyObject *, type, TYPE_DICT) : NULL;
	PyObject *method =
		id == SLOT_INIT || id == SLOT_NEW
			? python_item(dictionary, id == SLOT_INIT ? "__init__" : "__new__")
			: NULL;

	return method && python_type(method) != python.builtin_type &&
	       !object_is(method, "wrapper_descriptor");
}

void discover_type(void *type)
{
	static const struct {
		int id;
		size_t offset;
	} slots[] = {
		{ SLOT_METHODS, TYPE_METHODS }, { SLOT_DEALLOC, TYPE_DEALLOC },
		{ SLOT_CALL, TYPE_CALL },	{ SLOT_VECTORCALL, TYPE_VECTORCALL },
		{ SLOT_NEW, TYPE_NEW },		{ SLOT_INIT, TYPE_INIT },
	};

	if (!type_name(type) || type_in_c(type) != type || names_is_core(type))
		return;
	for (size_t i = 0; i < COUNT_OF(slots); i++) {
		uintptr_t value = type_slot(type, slots[i].offset);

		if (value != type_slot(type_base(type), slots[i].offset) &&
		    !(objects_in_interpreter(value) && is_set_by_attribute(type, slots[i].id)))
			add_slot(type_name(type), slots[i].id, (void *)value);
	}
	arrays_hook_type(type);
	operators_hook_type(type);
}

struct builtin {
	const struct method_definition *definition;
	PyObject *module_name;
};

static void add_builtin(void *argument)
{
	const struct builtin *builtin = argument;
	AUTO_FREE char *module = builtin->module_name ? python_text(builtin->module_name) : NULL;

	add_method(builtin->definition, module && *module ? module : NULL);
}

/* Whether there is anything to add. Every bound method is a new builtin, so this must be quick. */
static bool is_news(const struct builtin *builtin)
{
	const struct callable *callable = callables_find(builtin->definition->function);

	if (!callable)
		return builtin->definition->function && builtin->definition->name;
	if (callable->role != ROLE_METHOD)
		return false;
	if (callable->flags & PATCH_METHOD)
		return builtin->module_name && !callable->has_owner;
	return !callable->is_misnamed && callable->definition != builtin->definition;
}

void discover_from_call(const struct callable *watched, const uintptr_t *slot)
{
	void *argument = arch_argument(slot, watched->argument);
	struct builtin builtin = { argument, arch_argument(slot, 2) };

	if (!argument)
		return;
	if (watched->role == ROLE_MAKES_TYPE)
		runtime_call(add_spec, argument);
	else if (watched->role == ROLE_MAKES_TYPE_FROM_SLOTS)
		runtime_call(add_new_slots, argument);
	else if (watched->role == ROLE_MAKES_BUILTIN && is_news(&builtin))
		runtime_call(add_builtin, &builtin);
	else if (watched->role == ROLE_READIES_TYPE)
		runtime_call(discover_type, argument);
}

static void add_instance(void *object)
{
	PyObject *type = type_in_c(python_type(object));
	uintptr_t function = object_vectorcall(object);

	callables_hook(function ? function : type_slot(type, TYPE_CALL),
		       role_of_call(family_of(type)), type_name(type), "__call__");
}

void builtins_adopt(void *object)
{
	uintptr_t function = object_vectorcall(object);

	if (function && !callables_find(function) && !objects_in_interpreter(function))
		runtime_call(add_instance, object);
}

struct scope {
	const char *module;
	unsigned depth;
	PyObject *listed; /* sys.modules, if each module in it gets a turn of its own */
};

static void add_module(PyObject *module, const struct scope *outer);

static bool add_value(PyObject *value, void *context)
{
	const struct scope *scope = context;
	struct scope inner = { scope->module, scope->depth + 1, scope->listed };
	PyObject *type = python_type(value);

	if (object_is_instance(value, python.builtin_type)) {
		struct builtin builtin = { OBJECT_FIELD(void *, value, BUILTIN_DEFINITION),
					   OBJECT_FIELD(PyObject *, value, BUILTIN_MODULE) };

		if (is_news(&builtin))
			add_builtin(&builtin);
	} else if (object_is_type(value)) {
		discover_type(value);

		/* A binding library keeps its functions in classes that have a metatype. */
		if (type != python.type_type && type_in_c(value) == value &&
		    inner.depth < MAX_NESTING)
			object_each_value(OBJECT_FIELD(PyObject *, value, TYPE_DICT), add_value,
					  &inner);
	} else if (type == python.module_type && inner.depth < MAX_NESTING) {
		add_module(value, &inner);
	} else if (type_slot(type, TYPE_CALL) && family_of(type)) {
		add_instance(value);
	}
	return false;
}

static bool is_submodule(const char *name, const char *outer)
{
	return strncmp(name, outer, strlen(outer)) == 0 && name[strlen(outer)] == '.';
}

static void add_module(PyObject *module, const struct scope *outer)
{
	PyObject *dictionary = python.module_dict(module);
	AUTO_FREE char *name = python_text(python_item(dictionary, "__name__"));

	if (name && (!outer->module || (is_submodule(name, outer->module) &&
					python_item(outer->listed, name) != module))) {
		object_each_value(dictionary, add_value,
				  &(struct scope){ name, outer->depth, outer->listed });
		numpy_hook_api(dictionary);
	}
}

static void add_whole_module(PyObject *module, PyObject *listed)
{
	if (!object_is_instance(module, python.module_type))
		return;

	/* A library without the usual start-up code never called __gmon_start__, so hook it now. */
	void *definition = python.module_definition ? python.module_definition(module) : NULL;
	struct module *library = definition ? modules_find((uintptr_t)definition) : NULL;

	python.error_clear();
	if (library) {
		process_lock_patches();
		libraries_prepare(library);
		process_unlock_patches();
	}
	add_module(module, &(struct scope){ .listed = listed });
	compiled_take_module(module);
	if (library && !libraries_is_interpreter(library))
		labels_log(library, python.module_dict(module));
}

void builtins_take_module(void *module)
{
	builtins_note_import();
	if (native_is_dormant)
		builtins_note_unseen();
	else if (recording.control->libcall)
		add_whole_module(module, NULL);
}

void discover_loaded_module(void *module)
{
	add_whole_module(module, objects_modules());
}

static bool add_loaded_module(PyObject *module, void *unused UNUSED)
{
	discover_loaded_module(module);
	return false;
}

/*
 * Only NumPy's dispatchers are found through builtins_adopt(), so only NumPy is searched again. It
 * makes them as its modules are imported, so a series of blocks searches only after an import.
 */
void builtins_catch_up(void)
{
	static ssize_t searched_modules;
	PyObject *numpy =
		recording.control->libcall ? python_item(objects_modules(), "numpy") : NULL;

	if (!numpy || (recording.control->keeps_patches &&
		       python.dict_size(objects_modules()) == searched_modules))
		return;
	if (recording.control->keeps_patches)
		searched_modules = python.dict_size(objects_modules());
	add_whole_module(numpy, NULL);
}

void discover_labels(void)
{
	labels_log(modules_known((uintptr_t)python.object->l_ld), NULL);
}

static void end_startup(void)
{
	object_each_value(objects_modules(), add_loaded_module, NULL);
	discover_labels();
}

void builtins_end_startup(void)
{
	if (recording.control->libcall)
		objects_run(end_startup);
}

void discover_makers(void)
{
	/* Without the GIL, these types' tp_dealloc cannot be patched once in use, so do it now. */
	PyObject *subjects[] = { python.type_type, python.module_type, python.capsule_type };

	for (size_t i = 0; i < COUNT_OF(makers); i++) {
		struct callable *maker = callables_hook((uintptr_t)python_symbol(makers[i].symbol),
							makers[i].role, NULL, makers[i].symbol);

		if (maker)
			maker->argument = makers[i].argument;
	}
	for (size_t i = 0; python.layout.free_threaded && i < COUNT_OF(subjects); i++)
		callables_hook(type_slot(subjects[i], TYPE_DEALLOC), ROLE_FREES,
			       type_name(subjects[i]), "tp_dealloc");
}

void builtins_begin(void)
{
	if (recording.control->libcall)
		runtime_run(discover_makers);
}
