#include "libmcount/features/builtins/owners.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libmcount/cpython/exports.h"
#include "libmcount/python/hooks.h"
#include "libmcount/python/parameters.h"
#include "utils/format/prefix.h"

static const struct owner {
	const char *module; /* that defines the class */
	const char *class;
	const char *holds;	   /* the attribute with the function */
	bool holds_address;	   /* as an int, and not as a builtin */
	const char *name;	   /* the attribute with its name */
	const char *public_module; /* NULL, or what users write for `module` */
} owners[] = {
	{ "numba.core.ccallback", "CFunc", "_wrapper_address", true, "__qualname__", NULL },
	{ "torch._ops", "OpOverloadPacket", "_op", false, "__name__", "torch.ops" },
	{ "torch._ops", "OpOverload", "_op", false, "__name__", "torch.ops" },
};

/* The addresses whose owner has been sought in every module, in vain. */
static struct address_map unowned = ADDRESS_MAP_EMPTY;

struct search {
	const struct owner *owner;
	PyObject *class;
	uintptr_t wanted; /* the address, or the builtin's `self` */
	PyObject *found;
};

static PyObject *own_attribute(PyObject *object, const char *name)
{
	PyObject **dictionary = python.dict_of(object);

	return dictionary ? python_item(*dictionary, name) : NULL;
}

static uintptr_t held_by(PyObject *object, const struct owner *owner)
{
	PyObject *held = own_attribute(object, owner->holds);
	int overflow;

	if (held && owner->holds_address && type_has(python_type(held), TYPE_IS_INT))
		return (uintptr_t)python.as_long_long(held, &overflow);
	return held && object_is_instance(held, python.builtin_type)
		       ? OBJECT_FIELD(uintptr_t, held, BUILTIN_SELF)
		       : 0;
}

static bool take_if_owner(PyObject *object, void *context)
{
	struct search *search = context;

	if (object && object_is_instance(object, search->class) &&
	    held_by(object, search->owner) == search->wanted)
		search->found = object;
	return search->found != NULL;
}

static bool search_caller(struct search *search)
{
	PyObject *frame = python_running_frame();
	PyObject *code = frame ? hooks_frame_code(frame) : NULL;
	AUTO_RELEASE PyObject *count = code && python_type(code) == python.code_type
					       ? python.attribute(code, "co_nlocals")
					       : NULL;

	for (long i = count ? python.as_long(count) : 0; i-- > 0;)
		if (take_if_owner(parameters_local(frame, (uint32_t)i), search))
			return true;
	return false;
}

static bool search_module(PyObject *module, void *search)
{
	return object_is_instance(module, python.module_type) &&
	       object_each_value(python.module_dict(module), take_if_owner, search);
}

static struct name name_after(PyObject *object, const struct owner *owner)
{
	PyObject *wrapped = own_attribute(object, "__wrapped__");
	char *module = wrapped && python_type(wrapped) == python.function_type
			       ? object_text(wrapped, "__module__")
			       : object_own_text(object, "__module__");
	char *public;

	if (module && owner->public_module && text_starts_with(module, owner->module) &&
	    asprintf(&public, "%s%s", owner->public_module, module + strlen(owner->module)) >= 0) {
		free(module);
		module = public;
	}
	return names_in(module, object_own_text(object, owner->name), NULL);
}

/*
 * A builtin is called by its owner's own method. An address is handed out, so its owner may be
 * anywhere, though as a rule it is a decorated function in a module.
 */
static struct name find(uintptr_t wanted, bool is_address)
{
	for (size_t i = 0; python.layout.version >= PY(3, 6) && i < COUNT_OF(owners); i++) {
		const struct owner *owner = &owners[i];
		PyObject *class =
			owner->holds_address == is_address
				? python_item(exports_globals(owner->module), owner->class)
				: NULL;
		struct search search = { owner, class, wanted, NULL };

		if (!class)
			continue;
		if (search_caller(&search) ||
		    (is_address && !address_map_get(&unowned, wanted) &&
		     object_each_value(objects_modules(), search_module, &search)))
			return name_after(search.found, owner);
		if (is_address)
			process_store(&unowned, wanted, 1);
	}
	return (struct name){ 0 };
}

struct name owners_name_builtin(PyObject *self)
{
	return find((uintptr_t)self, false);
}

struct name owners_name_address(uintptr_t address)
{
	return find(address, true);
}
