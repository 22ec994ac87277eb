#include "libmcount/features/builtins/bindings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libmcount/code/apply.h"
#include "libmcount/code/table.h"
#include "libmcount/features/builtins/families.h"
#include "libmcount/features/builtins/owners.h"
#include "libmcount/os/lookup.h"
#include "utils/format/additions.h"
#include "utils/format/name.h"

/* pybind11's record of a function has its PyMethodDef within this many words, then its scope. */
#define PYBIND11_RECORD_WORDS 24

#define CTYPES_BUFFER 0 /* b_ptr, which points at the function's address */
#define CFFI_ADDRESS 8	/* c_data */

#define F2PY_PREFIX "function "

static bool is_fused(PyObject *object)
{
	return object_is(object, "fused_cython_function");
}

bool bindings_is_cython(const char *type_name)
{
	return strcmp(names_last(type_name), "cython_function_or_method") == 0 ||
	       strcmp(names_last(type_name), "fused_cython_function") == 0;
}

static bool is_cython(PyObject *object)
{
	return bindings_is_cython(type_name(python_type(object)));
}

/* `self` is a capsule before pybind11 3. Either way, its first field points to the record. */
static bool is_pybind11(PyObject *object)
{
	return object_is(object, "PyCapsule") ||
	       strstr(type_name(python_type(object)), "pybind11_detail_function_record");
}

bool bindings_is_function(PyObject *self)
{
	return is_cython(self) || is_pybind11(self);
}

/*
 * Returns the name that an object gives, if there is one, with what earlier releases called the
 * function, if they recorded it. Takes over both.
 */
static struct name replace(struct name former, struct name name)
{
	if (!name.qualname) {
		names_free(&name);
		return former;
	}
	name.addition = ADDITION_OBJECTS;
	name.library = former.library;
	name.former_qualname = former.qualname;
	if (former.is_bare)
		free(former.module);
	else
		name.former_module = former.module;
	return name;
}

/* Names a function by the module of its globals, and the name in its PyMethodDef. */
static struct name name_as_defined(PyObject *function, const char *defined)
{
	AUTO_RELEASE PyObject *globals = python.attribute(function, "__globals__");
	char *module = globals ? python_text(python_item(globals, "__name__")) : NULL;

	python.error_clear();
	return names_in(module, NULL, defined);
}

/* Names a Cython function. All the specialisations of a fused function share its plain name. */
static struct name name_cython(PyObject *function, const char *defined)
{
	char *qualname = object_text(function, "__qualname__");

	if (!qualname)
		return name_as_defined(function, defined);
	qualname[strcspn(qualname, "[")] = '\0';

	char *last = (char *)names_last(qualname);
	const char *plain = name_unfused(last);

	memmove(last, plain, strlen(plain) + 1);

	/* functools.wraps gives a wrapper the names of whatever it wraps. */
	if (strcmp(last, defined) == 0 || (strstr(last, "lambda") && strstr(defined, "lambda")))
		return names_in(object_text(function, "__module__"), qualname, NULL);
	free(qualname);
	return name_as_defined(function, defined);
}

static bool name_pybind11(const struct callable *callable, PyObject *self, struct name *name)
{
	void *const *words = OBJECT_FIELD(void *const *, self, 0);

	for (size_t i = 0; i < PYBIND11_RECORD_WORDS && sys_is_readable(&words[i]) &&
			   sys_is_readable(&words[i + 1]);
	     i++) {
		const struct method_definition *method = words[i];
		PyObject *scope = words[i + 1];

		if (!sys_is_readable(method) || !sys_is_readable(&method->function) ||
		    method->function != callable->address)
			continue;

		/* A property's accessors have no name. */
		if (!method->name || !*method->name)
			*name = (struct name){ 0 };
		else if (!object_is_real(scope))
			*name = names_in(NULL, NULL, method->name);
		else if (object_is_type(scope))
			*name = names_in_type(scope, method->name);
		else
			*name = names_in(object_text(scope, "__name__"), NULL, method->name);
		if (!name->module)
			*name = replace(*name, owners_name_builtin(self));
		return true;
	}
	return false;
}

/* Cython's function type has methods of its own, such as __reduce__. */
static bool is_method_of(PyObject *type, uintptr_t function)
{
	for (; type; type = type_base(type))
		if (type_method(type, function))
			return true;
	return false;
}

bool bindings_name_method(const struct callable *callable, PyObject *self, struct name *name)
{
	*name = (struct name){ 0 };

	/* Hide a fused function's dispatcher, so that only the form it chooses is counted. */
	if ((callable->flags & PATCH_FUSED) &&
	    (is_fused(self) || type_has(python_type(self), TYPE_IS_DICT)))
		return true;
	if (is_cython(self) && !is_method_of(python_type(self), callable->address)) {
		*name = name_cython(self, names_last(callable->name));
		return true;
	}
	return is_pybind11(self) && name_pybind11(callable, self, name);
}

struct home {
	PyObject *object;
	const char *name;
	char *module;
};

static bool holds(PyObject *module, const struct home *home)
{
	return module && object_is_instance(module, python.module_type) &&
	       python_item(python.module_dict(module), home->name) == home->object;
}

/* Cython adds such types for closures and for typed memoryviews. */
bool bindings_is_internal(PyObject *type)
{
	static const char *const names[] = { "memoryview", "_memoryviewslice", "array", "Enum" };
	struct home home = { type, names_last(type_name(type)), NULL };
	bool is_internal = strncmp(home.name, "__pyx_", strlen("__pyx_")) == 0;

	for (size_t i = 0; home.name != type_name(type) && i < COUNT_OF(names); i++) {
		if (strcmp(home.name, names[i]) != 0)
			continue;
		home.module = strndup(type_name(type), (size_t)(home.name - 1 - type_name(type)));
		is_internal =
			home.module && !holds(python_item(objects_modules(), home.module), &home);
		free(home.module);
	}
	return is_internal;
}

static bool take_if_maker(PyObject *module, void *context)
{
	struct home *home = context;
	AUTO_FREE char *file =
		holds(module, home)
			? python_text(python_item(python.module_dict(module), "__file__"))
			: NULL;

	if (file && strlen(file) > 3 && strcmp(file + strlen(file) - 3, ".so") == 0)
		home->module = python_text(python_item(python.module_dict(module), "__name__"));
	return home->module != NULL;
}

/* Finds the outermost package of an extension that exports an object without a __module__. */
static char *find_home(PyObject *object, const char *name)
{
	struct home home = { object, name, NULL };

	if (!object_each_value(objects_modules(), take_if_maker, &home))
		return NULL;

	/* NumPy calls some ufuncs before it has exported them from its top-level package. */
	bool is_numpy = strcmp(names_last(home.module), "_multiarray_umath") == 0;

	for (char *dot = home.module; (dot = strchr(dot, '.')); *dot++ = '.') {
		*dot = '\0';
		if (is_numpy || holds(python_item(objects_modules(), home.module), &home))
			break;
	}
	return home.module;
}

static struct name name_by_attributes(PyObject *object)
{
	char *qualname = object_text(object, "__qualname__"),
	     *module = object_text(object, "__module__");

	if (!qualname)
		qualname = object_text(object, "__name__");
	if (qualname && strncmp(qualname, F2PY_PREFIX, strlen(F2PY_PREFIX)) == 0)
		memmove(qualname, qualname + strlen(F2PY_PREFIX),
			strlen(qualname + strlen(F2PY_PREFIX)) + 1);
	if (qualname && !module)
		module = find_home(object, qualname);
	return names_in(module, qualname, NULL);
}

static bool has_name(PyObject *function)
{
	AUTO_FREE char *name = object_text(function, "__name__");

	return name;
}

static struct name name_by_dictionary(PyObject *object)
{
	return names_in(object_own_text(object, "__module__"),
			object_own_text(object, "__qualname__"), NULL);
}

/* functools.wraps changes a function's names, but not those of its code. */
static struct name name_by_code(PyObject *function)
{
	AUTO_RELEASE PyObject *code = python.attribute(function, "__code__");

	python.error_clear();

	AUTO_FREE char *defined = code ? object_text(code, "co_name") : NULL;
	AUTO_FREE char *claimed = object_text(function, "__qualname__");
	bool agrees = claimed && (!defined || strcmp(names_last(claimed), defined) == 0);
	AUTO_FREE char *whole = code && !agrees ? object_text(code, "co_qualname") : NULL;

	return name_as_defined(function, agrees ? claimed : whole ? whole : defined);
}

struct name bindings_name_address(const struct module *library, uintptr_t address)
{
	const char *slash = strrchr(library->path, '/'), *file = slash ? slash + 1 : library->path;
	const char *symbol =
		library->number ? lookup_name(&library->object, address) : "<foreign function>";
	struct name name = { .module = strdup(file), .library = library, .is_bare = true };

	if (symbol)
		name.qualname = strdup(symbol);
	else if (asprintf(&name.qualname, "%s+0x%" PRIxPTR, file,
			  address - library->object.dlpi_addr) < 0)
		name.qualname = NULL;
	return name;
}

static bool is_instrumented(struct module *library, uintptr_t address)
{
	struct link_map map = lookup_link_map(&library->object);

	if (!lookup_imports(&map, "mcount") && !lookup_imports(&map, "_mcount") &&
	    !lookup_imports(&map, "__fentry__") &&
	    !lookup_imports(&map, "__cyg_profile_func_enter"))
		return false;
	process_lock_patches();
	table_load(library, false);
	process_unlock_patches();

	const struct patch *patch =
		patch_find(&library->callables.file, address - library->object.dlpi_addr);

	return patch && (patch->flags & PATCH_INSTRUMENTED);
}

/* Names a foreign function by its symbol. A patched or instrumented one records itself instead. */
static struct name name_foreign(uintptr_t address, char *known_as)
{
	struct module *library = modules_find(address);
	struct name name = { 0 };

	if (!apply_chosen(library, address) && !is_instrumented(library, address))
		name = bindings_name_address(library, address);
	if (name.qualname && known_as) {
		free(name.qualname);
		name.qualname = known_as;
	} else {
		free(known_as);
	}
	return library->number ? name : replace(name, owners_name_address(address));
}

static struct name name_in_family(PyObject *object, const struct family *family)
{
	switch (family->naming) {
	case NAMING_DICTIONARY:
		return name_by_dictionary(object);
	case NAMING_CODE:
		return replace((struct name){ 0 }, name_by_code(object));
	case NAMING_CTYPES:
		return name_foreign(*OBJECT_FIELD(uintptr_t *, object, CTYPES_BUFFER),
				    object_own_text(object, "__name__"));
	case NAMING_CFFI:
		return name_foreign(OBJECT_FIELD(uintptr_t, object, CFFI_ADDRESS), NULL);
	default:
		return name_by_attributes(object);
	}
}

struct name bindings_name_object(PyObject *object)
{
	PyObject *type = type_in_c(python_type(object));
	const struct family *family = family_of(type);

	if (!family || (family->needs_name && !has_name(object)))
		return (struct name){ 0 };

	struct name name = name_in_family(object, family);

	return family->has_former ? replace(names_in_type(type, "__call__"), name) : name;
}

struct name bindings_name_member(PyObject *object, struct name name)
{
	const struct family *family = family_of(python_type(object));

	if (!name.qualname || !family || !family->names_methods)
		return name;

	struct name own = name_in_family(object, family);

	if (own.qualname)
		own.qualname = names_in(NULL, own.qualname, names_last(name.qualname)).qualname;
	return replace(name, own);
}
