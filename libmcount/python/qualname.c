#include "libmcount/python/qualname.h"

#include <stdlib.h>
#include <string.h>

#include "libmcount/cpython/objects.h"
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
	AUTO_FREE char *name = python_text(
		PY_FIELD(PyObject *, code, qualified ? qualified : python.layout.code_name));

	return qualified ? join("", "", name, variant) : join(scope, separator, name, variant);
}

/* Lambdas, generator expressions and comprehensions, which can share both name and line. */
static bool is_anonymous(const char *qualname)
{
	size_t length = strlen(qualname);

	return length && qualname[length - 1] == '>' && strcmp(qualname, "<module>") != 0;
}

static const char *separator_inside(PyObject *code, const char *qualname)
{
	const char *last = strrchr(qualname, '<');

	if (is_anonymous(qualname))
		return last && strcmp(last, "<lambda>") == 0 ? ".<locals>." : ".";

	/* In 2.7 a function that uses exec or `import *` is not optimised; it reads as a class. */
	return code_flags(code) & CODE_IS_OPTIMIZED ? ".<locals>." : ".";
}

static void name_nested(PyObject *code, const struct qualname *own, bool deeply)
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

		if (code_get(nested) || (!variant && python.layout.code_qualname))
			continue;

		struct qualname *name =
			make(is_module ? "" : own->text, separator, nested, variant);

		code_set(nested, (uintptr_t)name);
		if (name && deeply)
			name_nested(nested, name, true);
	}
}

static PyObject *collector; /* the gc module, while there are names to recover */

void qualname_note_unseen(void)
{
	/* An import crashes an interpreter that has dropped its modules. */
	if (!python.layout.code_qualname && !collector && python.is_initialized())
		collector = python.import("gc");
	python.error_clear();
}

/*
 * A wrapper may carry another function's name, and gets its real one from the decorator's code. So
 * nested functions are left to the second pass, and a name is used only if the code's agrees.
 */
static void recover_from(PyObject *function, bool takes_locals)
{
	PyObject *code = python.function_code(function);

	if (code_get(code))
		return;

	AUTO_FREE char *claimed = object_text(function, "__qualname__");
	struct qualname *name = make("", "", code, 0);
	const char *last = claimed ? strrchr(claimed, '.') : NULL;
	bool agrees = claimed && name && strcmp(last ? last + 1 : claimed, name->text) == 0;

	if (agrees && (takes_locals || !strstr(claimed, "<locals>"))) {
		free(name);
		name = join("", "", claimed, 0);
	} else if (!takes_locals) {
		free(name);
		name = NULL;
	}
	if (name) {
		code_set(code, (uintptr_t)name);
		name_nested(code, name, true);
	}
}

static void recover(void)
{
	AUTO_RELEASE PyObject *list = python.call_method(collector, "get_objects", NULL);
	AUTO_RELEASE PyObject *objects = list ? python.list_as_tuple(list) : NULL;

	for (int pass = 0; objects && pass < 2; pass++)
		for (ssize_t i = 0; i < python.tuple_size(objects); i++)
			if (python_type(python.tuple_get(objects, i)) == python.function_type)
				recover_from(python.tuple_get(objects, i), pass);
	python.error_clear();
	python.release(collector);
	collector = NULL;
}

void qualname_recover(void)
{
	if (collector)
		objects_run(recover);
}

struct qualname *qualname_of(PyObject *code)
{
	if (!code_get(code) && (code_flags(code) & CODE_IS_OPTIMIZED))
		qualname_recover();

	const struct qualname *left = (const struct qualname *)code_get(code);
	struct qualname *result =
		left ? join("", "", left->text, left->variant) : make("", "", code, 0);
	if (result)
		name_nested(code, result, false);
	return result;
}
