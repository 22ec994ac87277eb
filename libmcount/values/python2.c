#include "libmcount/values/python2.h"

#include <string.h>

#include "libmcount/cpython/objects.h"
#include "libmcount/values/objects.h"

#define TYPE_IS_SMALL_INT (1ul << 23)

/* The function's name tells how wide the build's characters are. */
static values_widener find_widener(void)
{
	static values_widener widener;

	if (!widener)
		widener = (values_widener)python_symbol("PyUnicodeUCS4_AsWideChar");
	if (!widener)
		widener = (values_widener)python_symbol("PyUnicodeUCS2_AsWideChar");
	return widener;
}

void python2_add_text(struct values *values, PyObject *text)
{
	size_t length = OBJECT_FIELD(size_t, text, 0);

	if (type_has(python_type(text), TYPE_IS_BYTES))
		values_add_bytes(values, VALUE_STR, python.string_text(text), length);
	else
		values_add_characters(values, text, length, find_widener());
}

static void add_type(struct values *values, PyObject *type)
{
	values_tag(values, VALUE_OBJECT);
	values_name(values, type_name(type));
}

static void add_whole(struct values *values, PyObject *object)
{
	int overflow;
	long long number = python.as_long_long(object, &overflow);

	if (overflow) {
		add_type(values, python_type(object));
	} else if (strcmp(type_name(python_type(object)), "bool") == 0) {
		values_tag(values, number ? VALUE_TRUE : VALUE_FALSE);
	} else {
		values_tag(values, VALUE_INT);
		values_signed(values, number);
	}
}

void python2_add_object(struct values *values, PyObject *object)
{
	if (!object || object == python.none) {
		values_tag(values, object ? VALUE_NONE : VALUE_UNKNOWN);
		return;
	}

	PyObject *type = python_type(object);
	bool is_read = !recording.control->types_only && !type_has(type, TYPE_IS_ON_HEAP);

	if (is_read && type_has(type, TYPE_IS_TEXT | TYPE_IS_BYTES)) {
		python2_add_text(values, object);
	} else if (is_read && type_has(type, TYPE_IS_SMALL_INT | TYPE_IS_INT)) {
		add_whole(values, object);
	} else if (is_read && type == python.float_type) {
		values_tag(values, VALUE_FLOAT);
		values_raw(values, &OBJECT_FIELD(char, object, 0), sizeof(double));
	} else {
		add_type(values, type);
	}
}

void python2_add_keyword(struct values *values, PyObject *name)
{
	values_tag(values, VALUE_KEYWORD);
	values_name(values,
		    type_has(python_type(name), TYPE_IS_BYTES) ? python.string_text(name) : "?");
}
