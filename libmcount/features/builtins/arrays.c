#include "libmcount/features/builtins/arrays.h"

#include <string.h>

#include "libmcount/features/builtins/names.h"
#include "utils/format/additions.h"

/* By role. `field` counts in PyMappingMethods. */
static const struct {
	const char *method;
	const char *label; /* what labels.c calls it, and so what -P has shown it as */
	size_t field;
	enum frame_type type;
} slots[] = {
	[ROLE_GET_ITEM] = { "__getitem__", "mp_subscript", 1, FRAME_OBJECT },
	[ROLE_SET_ITEM] = { "__setitem__", "mp_ass_subscript", 2, FRAME_STATUS },
};

static uintptr_t slot_of(PyObject *type, enum role role)
{
	const uintptr_t *mapping = (const uintptr_t *)type_slot(type, TYPE_AS_MAPPING);

	return mapping ? mapping[slots[role].field] : 0;
}

/* Whether the C tables of the type or of a base have this attribute or method. */
static bool defines(PyObject *type, const char *name)
{
	for (; type; type = type_base(type)) {
		const struct accessors *attribute = OBJECT_FIELD(void *, type, TYPE_GETSET);
		const struct method_definition *method = OBJECT_FIELD(void *, type, TYPE_METHODS);

		for (; attribute && attribute->name; attribute++)
			if (strcmp(attribute->name, name) == 0)
				return true;
		for (; method && method->name; method++)
			if (strcmp(method->name, name) == 0)
				return true;
	}
	return false;
}

static bool is_array(PyObject *type)
{
	return defines(type, "__array__") || (defines(type, "shape") && defines(type, "dtype"));
}

void arrays_hook_type(PyObject *type)
{
	for (enum role role = ROLE_GET_ITEM; role <= ROLE_SET_ITEM; role++) {
		uintptr_t function = slot_of(type, role);

		/* The interpreter's function is a list's or a str's, or else looks up a method. */
		if (function && function != slot_of(type_base(type), role) &&
		    !objects_in_interpreter(function) && is_array(type))
			callables_hook(function, role, type_name(type), slots[role].method);
	}
}

struct name arrays_name(const struct callable *callable, PyObject *self)
{
	PyObject *owner = NULL;

	for (PyObject *type = self ? python_type(self) : NULL; type; type = type_base(type))
		if (slot_of(type, callable->role) == callable->address)
			owner = type;

	struct name name = owner ? names_in_type(owner, slots[callable->role].method)
				 : names_as_defined(callable);

	if (owner) {
		struct name former = names_in_type(owner, slots[callable->role].label);

		name.former_module = former.module;
		name.former_qualname = former.qualname;
	}
	name.type = slots[callable->role].type;
	name.addition = ADDITION_INDEXING;
	return name;
}
