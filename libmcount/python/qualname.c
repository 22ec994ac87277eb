#include "libmcount/python/qualname.h"

#include <stdlib.h>
#include <string.h>

#include "libmcount/python/code.h"

static struct qualname *join(const char *scope, const char *separator, const char *name,
			     uint32_t variant)
{
	struct qualname *result = name ? malloc(sizeof(*result) + strlen(scope) +
						strlen(separator) + strlen(name) + 1)
				       : NULL;

	if (result) {
		result->variant = variant;
		stpcpy(stpcpy(stpcpy(result->text, scope), separator), name);
	}
	return result;
}

static struct qualname *from_field(const char *scope, const char *separator, PyObject *code,
				   size_t field, uint32_t variant)
{
	char *name = python_text(PY_FIELD(PyObject *, code, field));
	struct qualname *result = join(scope, separator, name, variant);

	free(name);
	return result;
}

/* From 3.11 the table of locations has columns too. */
static uint32_t hash_locations(PyObject *code)
{
	uint32_t sum = 0;
	char *bytes = NULL;
	ssize_t size = 0;

	python.bytes_view(PY_FIELD(PyObject *, code, python.layout.code_linetable), &bytes, &size);
	for (ssize_t i = 0; i < size; i++)
		sum = (sum ^ (uint8_t)bytes[i]) * 16777619u;
	return sum;
}

/* Lambdas, generator expressions and comprehensions, which can share both name and line. */
static bool is_anonymous(const char *qualname)
{
	size_t length = strlen(qualname);

	return length && qualname[length - 1] == '>' && strcmp(qualname, "<module>") != 0;
}

static const char *separator_inside(PyObject *code, const char *qualname)
{
	bool is_function = PY_FIELD(int, code, python.layout.code_flags) & CODE_IS_OPTIMIZED;
	const char *last = strrchr(qualname, '<');

	if (is_anonymous(qualname))
		return last && strcmp(last, "<lambda>") == 0 ? ".<locals>." : ".";

	/* In 2.7 a function that uses exec or `import *` is not optimised; it reads as a class. */
	return is_function ? ".<locals>." : ".";
}

static void name_nested(PyObject *code, const struct qualname *own)
{
	PyObject *constants = PY_FIELD(PyObject *, code, python.layout.code_consts);
	bool is_module = strcmp(own->text, "<module>") == 0;
	const char *separator = is_module ? "" : separator_inside(code, own->text);
	uint32_t on_this_line = 0;
	int line = 0;

	for (ssize_t i = 0; i < python.tuple_size(constants); i++) {
		PyObject *nested = python.tuple_get(constants, i);

		if (python_type(nested) != python.code_type)
			continue;

		int nested_line = PY_FIELD(int, nested, python.layout.code_firstlineno);

		on_this_line = nested_line == line ? on_this_line + 1 : 0;
		line = nested_line;
		if (!code_get(nested))
			code_set(nested,
				 (uintptr_t)from_field(is_module ? "" : own->text, separator,
						       nested, python.layout.code_name,
						       own->variant * 31 + on_this_line));
	}
}

struct qualname *qualname_of(PyObject *code)
{
	struct qualname *result;

	if (python.layout.code_qualname) {
		result = from_field("", "", code, python.layout.code_qualname, 0);
		if (result && is_anonymous(result->text))
			result->variant = hash_locations(code);
		return result;
	}

	const struct qualname *left = (const struct qualname *)code_get(code);

	result = left ? join("", "", left->text, left->variant)
		      : from_field("", "", code, python.layout.code_name, 0);
	if (result)
		name_nested(code, result);
	return result;
}
