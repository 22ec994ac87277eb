#include "libmcount/features/builtins/names.h"

#include <stdlib.h>
#include <string.h>

#include "libmcount/code/apply.h"
#include "libmcount/cpython/public_names.h"
#include "libmcount/features/builtins/arrays.h"
#include "libmcount/features/builtins/bindings.h"
#include "libmcount/features/builtins/builtins.h"
#include "libmcount/features/builtins/families.h"
#include "libmcount/features/builtins/libraries.h"
#include "utils/format/checksum.h"
#include "utils/format/name.h"

/* From the checksum of a name to its handle, as many objects may lead to one name. */
static struct address_map logged = ADDRESS_MAP_EMPTY;

bool names_is_core(PyObject *type)
{
	const char *name = type_name(type);

	return objects_in_interpreter((uintptr_t)type) &&
	       (!strchr(name, '.') || strncmp(name, "exceptions.", strlen("exceptions.")) == 0);
}

static struct name from_dotted(const char *dotted, const char *member)
{
	const char *last = names_last(dotted);

	return names_in(last == dotted ? NULL : strndup(dotted, (size_t)(last - 1 - dotted)),
			strdup(last), member);
}

struct name names_in_type(PyObject *type, const char *member)
{
	char *qualname =
		type_has(type, TYPE_IS_ON_HEAP) && type_in_c(python_type(type)) == python_type(type)
			? object_text(type, "__qualname__")
			: NULL;

	return qualname ? names_in(object_text(type, "__module__"), qualname, member)
			: from_dotted(type_name(type), member);
}

static void list_aliases(const struct callable *callable, PyObject *owner, const char *shown)
{
	for (const struct method_definition *method = OBJECT_FIELD(void *, owner, TYPE_METHODS);
	     method->name; method++) {
		AUTO_FREE char *alias =
			method->function == callable->address && strcmp(method->name, shown) != 0
				? name_compose(type_name(owner), method->name, "")
				: NULL;

		if (alias)
			apply_refuse(callable->module,
				     "it is counted under another name of the same code", alias);
	}
}

/* Looks for the callable in the method tables of a type and its bases. */
static struct name find_in_type(PyObject *type, const struct callable *callable)
{
	PyObject *order = OBJECT_FIELD(PyObject *, type, TYPE_MRO);

	for (ssize_t i = 0; order && i < python.tuple_size(order); i++) {
		PyObject *owner = python.tuple_get(order, i);
		const char *best =
			object_is_type(owner) ? type_method(owner, callable->address) : NULL;

		if (best) {
			list_aliases(callable, owner, best);
			return names_in_type(owner, name_unfused(best));
		}
	}
	return (struct name){ 0 };
}

struct search {
	uintptr_t function;
	const char *best;
	PyObject *module_name;
};

static bool consider_builtin(PyObject *value, void *context)
{
	struct search *search = context;
	const struct method_definition *method = object_definition(value);

	if (method && method->function == search->function &&
	    (!search->best || name_compare_aliases(method->name, search->best) < 0)) {
		search->best = method->name;
		search->module_name = OBJECT_FIELD(PyObject *, value, BUILTIN_MODULE);
	}
	return false;
}

/* Prefers the function's __module__, which a package may have set to where it is exported. */
static struct name find_in_module(PyObject *module, const struct callable *callable)
{
	PyObject *dictionary = python.module_dict(module);
	struct search search = { .function = callable->address };

	object_each_value(dictionary, consider_builtin, &search);
	if (!search.module_name || search.module_name == python.none)
		search.module_name = python_item(dictionary, "__name__");

	/* At exit, a module's dictionary is cleared while its functions may still be called. */
	if (!search.module_name || search.module_name == python.none)
		return (struct name){ 0 };
	return names_in(python_text(search.module_name), NULL,
			search.best ? search.best : names_last(callable->name));
}

/* Returns the length of the longest prefix of a dotted name that is a loaded module, or 0. */
static size_t module_length(const char *dotted)
{
	char *prefix = strdup(dotted), *dot;
	size_t length = 0;

	while (prefix && !length && (dot = strrchr(prefix, '.'))) {
		*dot = '\0';
		length = python_item(objects_modules(), prefix) ? strlen(prefix) : 0;
	}
	free(prefix);
	return length;
}

/* Names a callable whose first argument does not reveal its name, such as a static method. */
static struct name from_definition(const struct callable *callable, PyObject *self)
{
	const char *dotted = callable->name;
	PyObject *type = self ? type_in_c(object_is_type(self) ? self : python_type(self)) : NULL;
	size_t length = module_length(dotted);

	if (callable->is_misnamed)
		return bindings_name_address(callable->module, callable->address);
	if (type && !strchr(dotted, '.') && !libraries_is_interpreter(callable->module) &&
	    modules_known(type_slot(type, TYPE_DEALLOC)) == callable->module)
		return names_in_type(type, dotted);
	if (length)
		return names_in(strndup(dotted, length), NULL, dotted + length + 1);
	return libraries_is_interpreter(callable->module) ? names_in(NULL, NULL, dotted)
							  : from_dotted(dotted, NULL);
}

static struct name name_method(const struct callable *callable, PyObject *self)
{
	struct name name = { 0 };

	if (!self)
		return from_definition(callable, NULL);
	if (bindings_name_method(callable, self, &name))
		return name;
	if (object_is_type(self))
		name = find_in_type(self, callable);
	if (!name.qualname)
		name = bindings_name_member(self, find_in_type(python_type(self), callable));
	if (!name.qualname && object_is_instance(self, python.module_type))
		name = find_in_module(self, callable);
	return name.qualname ? name : from_definition(callable, self);
}

static bool is_traced(uintptr_t function, enum role role)
{
	const struct callable *callable = callables_find(function);

	return callable && callable->role == role;
}

/* Whether the type inherits this slot's function from one of the language's own types. */
static bool is_from_core(PyObject *type, size_t slot)
{
	while (type_slot(type_base(type), slot) == type_slot(type, slot) && type_base(type))
		type = type_base(type);
	return names_is_core(type);
}

static bool has_step(PyObject *type, size_t slot, enum role role)
{
	return is_traced(type_slot(type, slot), role) && !is_from_core(type, slot);
}

/* The first step of a construction is named after the type, and later ones __new__ or __init__. */
static struct name name_step(const struct callable *callable, PyObject *type)
{
	static const size_t slots[] = { [ROLE_TYPE_VECTORCALL] = TYPE_VECTORCALL,
					[ROLE_TYPE_NEW] = TYPE_NEW,
					[ROLE_TYPE_INIT] = TYPE_INIT };
	size_t slot = slots[callable->role];
	PyObject *owner = type = type_in_c(type);

	while (owner && type_slot(owner, slot) != callable->address)
		owner = type_base(owner);
	if (!owner || is_from_core(owner, slot) || bindings_is_internal(type))
		return (struct name){ 0 };

	bool is_first =
		owner == type && (slot == TYPE_VECTORCALL ||
				  (!has_step(type, TYPE_VECTORCALL, ROLE_TYPE_VECTORCALL) &&
				   (slot == TYPE_NEW || !has_step(type, TYPE_NEW, ROLE_TYPE_NEW))));
	struct name name = names_in_type(owner, is_first	    ? NULL
						: slot == TYPE_INIT ? "__init__"
								    : "__new__");

	name.type = slot == TYPE_INIT						    ? FRAME_STATUS
		    : type_vectorcall_offset(type) && !type_has(type, TYPE_IS_TYPE) ? FRAME_CALLABLE
										    : FRAME_OBJECT;
	return name;
}

/* Names a tp_call, unless it only passes the call on to the object's own vectorcall function. */
static struct name name_object_call(const struct callable *callable, PyObject *self)
{
	PyObject *type = type_in_c(python_type(self));

	if (object_is_type(self) || family_of(type) ||
	    (type_vectorcall_offset(type) && object_vectorcall(self) &&
	     object_vectorcall(self) != callable->address))
		return (struct name){ 0 };
	return names_in_type(type, "__call__");
}

struct name names_as_defined(const struct callable *callable)
{
	struct name name = from_dotted(callable->name, NULL);

	name.type = callable->role == ROLE_TYPE_INIT ? FRAME_STATUS : FRAME_OBJECT;
	return name;
}

struct name names_of(const struct callable *callable, PyObject *self)
{
	if (callable->role == ROLE_METHOD)
		return name_method(callable, self);
	if (arrays_is_indexing(callable))
		return arrays_name(callable, self);
	if (!self)
		return callable->role == ROLE_OBJECT ? (struct name){ 0 }
						     : names_as_defined(callable);
	if (callable->role == ROLE_TYPE_CALL)
		return name_object_call(callable, self);
	if (callable->role == ROLE_OBJECT)
		return bindings_name_object(self);
	if (callable->role == ROLE_TYPE_INIT)
		return name_step(callable, python_type(self));
	return object_is_type(self) ? name_step(callable, self) : (struct name){ 0 };
}

static void replace_handle(const struct handle_keeper *keeper, handle_t handle)
{
	process_store(&logged, keeper->key, handle);
	builtins_forget_handles();
}

/* `earlier` is the handle that the function has had under this key in `logged`, or 0. */
static handle_t decide(handle_t earlier, uint64_t key, const struct module *library,
		       const char *module, const struct name *name)
{
	struct log_record record = { .type = LOG_FUNCTION };

	record.numbers[FUNCTION_KIND] =
		name->is_native ? FUNCTION_KIND_NATIVE : FUNCTION_KIND_BUILTIN;
	record.numbers[FUNCTION_BARE] = name->is_bare;
	record.numbers[FUNCTION_ADDITION] = name->addition;
	record.strings[FUNCTION_MODULE] = log_text(module);
	record.strings[FUNCTION_QUALNAME] = log_text(name->qualname);
	record.strings[FUNCTION_FILE] = log_text(library->path);
	record.strings[FUNCTION_FORMER_MODULE] = log_text(name->former_module);
	record.strings[FUNCTION_FORMER_QUALNAME] = log_text(name->former_qualname);
	return public_names_decide(
		earlier, &record, HANDLE_BUILTIN | (strcmp(module, "_io") == 0 ? HANDLE_STREAM : 0),
		libraries_is_interpreter(library) ? NULL : library,
		(struct handle_keeper){ replace_handle, key, NULL });
}

handle_t names_handle(const struct callable *callable, struct name name)
{
	const struct module *library = name.library ? name.library : callable->module;
	const char *module = name.module;
	handle_t handle = 0;

	if (!module)
		module = libraries_is_interpreter(library) ? NAME_BUILTINS_MODULE : "";
	if (strcmp(module, "__builtin__") == 0)
		module = NAME_BUILTINS_MODULE;
	if (name.qualname) {
		uint64_t key =
			checksum_bytes(checksum_bytes(library->number, module, strlen(module) + 1),
				       name.qualname, strlen(name.qualname));
		handle_t earlier = address_map_get(&logged, key);

		handle = handle_is_current(earlier) ? earlier
						    : decide(earlier, key, library, module, &name);
		if (handle && (!earlier || library->is_reloaded))
			functions_place(handle, library);
		if (handle != earlier)
			process_store(&logged, key, handle);
	}
	names_free(&name);
	return handle ? handle | (name.type ? name.type : FRAME_OBJECT) : HANDLE_SILENT;
}
