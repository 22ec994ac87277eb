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

static struct qualname *make(const char *scope, const char *separator, PyObject *code,
			     uint32_t variant)
{
	size_t qualified = python.layout.code_qualname;
	char *name = python_text(
		PY_FIELD(PyObject *, code, qualified ? qualified : python.layout.code_name));
	struct qualname *result =
		qualified ? join("", "", name, variant) : join(scope, separator, name, variant);

	free(name);
	return result;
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
		uint32_t variant = own->variant * 31 + on_this_line;

		if (!code_get(nested) && (variant || !python.layout.code_qualname))
			code_set(nested, (uintptr_t)make(is_module ? "" : own->text, separator,
							 nested, variant));
	}
}

struct qualname *qualname_of(PyObject *code)
{
	const struct qualname *left = (const struct qualname *)code_get(code);
	struct qualname *result =
		left ? join("", "", left->text, left->variant) : make("", "", code, 0);
	if (result)
		name_nested(code, result);
	return result;
}
