#include "utils/patch/methods.h"

#include "utils/format/method.h"
#include "utils/format/name.h"

/* Byte offsets and sizes, which are part of CPython's stable ABI or have never changed. */
enum {
	METHOD_FUNCTION = 8,
	METHOD_FLAGS = 16,
	METHOD_DOC = 24,
	METHOD_SIZE = 32,
	MODULE_NAME_TO_METHODS = 24,
	TYPE_NAME_TO_METHODS = 208,
	SPEC_NAME_TO_SLOTS = 24,
	SLOT_SIZE = 16,
};

#define SLOT_METHODS 64
#define MAX_SLOT 128

static bool has_convention(uint64_t flags)
{
	static const uint64_t conventions[] = {
		METH_VARARGS,
		METH_KEYWORDS,
		METH_VARARGS | METH_KEYWORDS,
		METH_NOARGS,
		METH_O,
		METH_FASTCALL,
		METH_FASTCALL_KEYWORDS,
		METH_FASTCALL_KEYWORDS | METH_METHOD,
	};

	for (size_t i = 0; i < COUNT_OF(conventions); i++)
		if ((flags & ~(uint64_t)METH_BINDING) == conventions[i])
			return true;
	return false;
}

static bool is_method(const struct data *data, uint64_t place)
{
	uint64_t doc = data_word(data, place + METHOD_DOC);
	size_t available;

	return has_convention(data_word(data, place + METHOD_FLAGS)) &&
	       data_word(data, place + METHOD_FUNCTION) && data_name(data, place) &&
	       (!doc || doc == DATA_FOREIGN || doc >= data->image->code_end ||
		image_at(data->image, doc, &available));
}

static bool is_slot(const struct data *data, uint64_t place)
{
	return data_word(data, place) - 1 < MAX_SLOT;
}

/* The name in the PyType_Spec whose slots include this one. */
static const char *spec_name(const struct data *data, uint64_t slot)
{
	for (size_t count; is_slot(data, slot); slot -= SLOT_SIZE) {
		const struct data_pointer *pointer = data_pointers_to(data, slot, &count);

		if (pointer)
			return data_name(data, pointer->place - SPEC_NAME_TO_SLOTS);
	}
	return NULL;
}

/* `place` is in a module's definition, a type's slots or a static type, or in something else. */
static const char *owner_around(const struct data *data, uint64_t place)
{
	const char *name =
		data_word(data, place - 8) == SLOT_METHODS ? spec_name(data, place - 8) : NULL;

	if (!name)
		name = data_name(data, place - MODULE_NAME_TO_METHODS);
	return name ? name : data_name(data, place - TYPE_NAME_TO_METHODS);
}

/* A table keeps its owner from one entry to the next. */
static void update_owner(const struct data *data, uint64_t place, struct method *method)
{
	size_t count, owners = 0;
	const struct data_pointer *pointers = data_pointers_to(data, place, &count);

	for (size_t i = 0; i < count; i++) {
		const char *owner = owner_around(data, pointers[i].place);

		if (owner) {
			method->owner = owner;
			method->has_several_owners = ++owners > 1;
		}
	}
}

static int compare_methods(const void *left, const void *right)
{
	const struct method *a = left, *b = right;

	if (a->function != b->function)
		return ORDER(a->function, b->function);
	return !a->owner != !b->owner ? ORDER(!a->owner, !b->owner)
				      : name_compare_aliases(a->name, b->name);
}

void methods_find(method_array *methods, const struct data *data)
{
	array_for_each(block, &data->blocks) {
		struct method method = { 0 };

		for (uint64_t place = block->start;
		     block->is_writable && place < block->start + 8 * block->count;) {
			if (!is_method(data, place)) {
				method = (struct method){ 0 };
				place += 8;
				continue;
			}
			update_owner(data, place, &method);
			method.place = place + METHOD_FUNCTION;
			method.function = data_word(data, method.place);
			method.name = data_name(data, place);
			method.convention =
				data_word(data, place + METHOD_FLAGS) & METH_CONVENTIONS;
			method.stands_for_slot =
				data_word(data, place + METHOD_FLAGS) & METH_COEXIST;
			if (image_is_in_code(data->image, method.function) &&
			    data_is_code(data, method.function))
				*array_add(methods) = method;
			place += METHOD_SIZE;
		}
	}
	array_sort(methods, compare_methods);
}
