#include "libmcount/features/builtins/labels.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libmcount/code/apply.h"
#include "libmcount/features/builtins/families.h"
#include "libmcount/os/address_map.h"

/* The fields of each table of slots, in order. A dash is a field that holds no function. */
static const struct slot_table {
	size_t offset; /* of the type's pointer to the table, or 0 for the type itself */
	const char *prefix;
	const char *fields;
} tables[] = {
	{ 0, "tp",
	  "- - - - dealloc - getattr setattr - repr - - - hash call str getattro setattro - - - "
	  "traverse clear richcompare - iter iternext - - - - - descr_get descr_set - init alloc "
	  "new" },
	{ TYPE_AS_NUMBER, "nb",
	  "add subtract multiply remainder divmod power negative positive absolute bool invert "
	  "lshift "
	  "rshift and xor or int - float inplace_add inplace_subtract inplace_multiply "
	  "inplace_remainder inplace_power inplace_lshift inplace_rshift inplace_and inplace_xor "
	  "inplace_or floor_divide true_divide inplace_floor_divide inplace_true_divide index "
	  "matrix_multiply inplace_matrix_multiply" },
	{ TYPE_AS_SEQUENCE, "sq",
	  "length concat repeat item - ass_item - contains inplace_concat inplace_repeat" },
	{ TYPE_AS_MAPPING, "mp", "length subscript ass_subscript" },
};

/* The start of NumPy's PyUFuncObject, past the header. It is part of NumPy's ABI. */
struct ufunc {
	int inputs, outputs, arguments, identity;
	const uintptr_t *loops;
	const void *data;
	int loop_count, reserved;
	const char *name;
	const uint8_t *types;
};

static struct address_map labelled = ADDRESS_MAP_EMPTY;

__attribute__((format(printf, 3, 4))) static void label(const struct module *library,
							uintptr_t function, const char *format, ...)
{
	struct log_record record = { .type = LOG_LABEL };
	va_list arguments;
	char *name;

	if (!apply_chosen(library, function) || address_map_get(&labelled, function))
		return;
	process_store(&labelled, function, 1);
	va_start(arguments, format);
	if (vasprintf(&name, format, arguments) >= 0) {
		record.numbers[LABEL_MODULE] = library->number;
		record.numbers[LABEL_ADDRESS] = function - library->object.dlpi_addr;
		record.strings[LABEL_NAME] = log_text(name);
		process_log(&record);
		free(name);
	}
	va_end(arguments);
}

static void label_slots(const struct module *library, PyObject *type,
			const struct slot_table *table)
{
	const uintptr_t *slot = table->offset ? (const uintptr_t *)type_slot(type, table->offset)
					      : &OBJECT_FIELD(uintptr_t, type, 0);

	for (const char *field = table->fields; slot && *field; slot++) {
		int length = (int)strcspn(field, " ");

		if (*field != '-')
			label(library, *slot, "%s.%s_%.*s", type_name(type), table->prefix, length,
			      field);
		field += length + (field[length] == ' ');
	}
}

/* Bases come first, so that an inherited function is named after the type that defines it. */
static void label_type(PyObject *type, void *library)
{
	const struct accessors *accessors = (const struct accessors *)type_slot(type, TYPE_GETSET);

	for (size_t i = 0; type_in_c(type) == type && i < COUNT_OF(tables); i++)
		label_slots(library, type, &tables[i]);
	for (; type_in_c(type) == type && accessors && accessors->name; accessors++) {
		label(library, (uintptr_t)accessors->get, "%s.%s.__get__", type_name(type),
		      accessors->name);
		label(library, accessors->set, "%s.%s.__set__", type_name(type), accessors->name);
	}
}

static bool label_loops(PyObject *value, void *library)
{
	static const char codes[] =
		"?bBhHiIlLqQfdgFDGOSUVMme_"; /* by number; the last is for the rest */
	const struct ufunc *ufunc = &OBJECT_FIELD(struct ufunc, value, 0);
	const struct family *family = family_named(type_name(python_type(value)));

	if (!family || !family->is_ufunc || !ufunc->name)
		return false;
	for (int i = 0; ufunc->loops && ufunc->types && i < ufunc->loop_count; i++) {
		char signature[16] = "";

		for (int j = 0; j < ufunc->inputs && j < (int)sizeof(signature) - 1; j++) {
			uint8_t number = ufunc->types[i * ufunc->arguments + j];

			signature[j] =
				codes[number < sizeof(codes) - 2 ? number : sizeof(codes) - 2];
		}
		label(library, ufunc->loops[i], "%s.loop_%s", ufunc->name, signature);
	}
	return false;
}

/* Skips 2.7, which lays out its tables of slots differently. */
void labels_log(const struct module *library, PyObject *dictionary)
{
	if (!library || !library->chosen.trampolines || python.layout.version < PY(3, 0))
		return;
	object_each_type(label_type, (void *)library);
	object_each_value(dictionary, label_loops, (void *)library);
}
