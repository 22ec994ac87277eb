#include "libmcount/cpython/api.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libmcount/core/process.h"
#include "libmcount/core/recording.h"
#include "libmcount/cpython/embedded.h"
#include "libmcount/os/lookup.h"
#include "utils/format/utf8.h"

struct python python;

#define ROW_ONLY(first, last, field, type, symbol)                                                 \
	{ first, last, offsetof(struct python, field), symbol },
#define ROW_SINCE(first, field, type, symbol) ROW_ONLY(first, INT_MAX, field, type, symbol)

static const struct {
	int first, last;
	size_t offset;
	const char *symbol;
} symbols[] = { PYTHON_API(ROW_SINCE, ROW_ONLY) };

void python_gap(const char *problem)
{
	char *reason;

	if (recording.control)
		process_gap(asprintf(&reason, "Python %s %s", python.version, problem) < 0 ? problem
											   : reason,
			    0);
}

void *python_symbol(const char *name)
{
	void *address = lookup_in(python.object, name);

	return address ? address : embedded_find(python.object, name);
}

/* An executable that embeds a shared libpython may hold the live copies of its variables. */
static void *find(const char *symbol)
{
	void *address = python_symbol(symbol);
	void *copy = address ? lookup_in(lookup_first_object(), symbol) : NULL;

	return copy ? copy : address;
}

static const struct python_layout *identify(void)
{
	const char *(*get_version)(void) = python_symbol("Py_GetVersion");
	const char *text = get_version();
	bool free_threaded = find("_Py_DecRefShared") != NULL;
	char *rest;

	snprintf(python.version, sizeof(python.version), "%.*s%s", (int)strcspn(text, " "), text,
		 free_threaded ? "t" : "");

	long major = strtol(text, &rest, 10);
	long minor = *rest == '.' ? strtol(rest + 1, &rest, 10) : 0;

	python.patch = *rest == '.' ? (int)strtol(rest + 1, &rest, 10) : 0;

	/* Refuse alphas and betas: the structures may change until the release candidates. */
	if (*rest == 'a' || *rest == 'b')
		return NULL;
	return python_layout_find((int)PY(major, minor), free_threaded);
}

bool python_bind(const struct link_map *object)
{
	python = (struct python){ .object = object };

	const struct python_layout *layout = identify();

	if (!layout) {
		python_gap("is not a release that this xtrace knows, so it ran untraced");
		return false;
	}
	python.layout = *layout;

	/* Py_TRACE_REFS, part of older debug builds, moves every field. */
	bool usable = layout->version >= PY(3, 13) || !find("_Py_ForgetReference");

	for (size_t i = 0; usable && i < COUNT_OF(symbols); i++) {
		if (layout->version < symbols[i].first || layout->version > symbols[i].last)
			continue;
		PY_FIELD(void *, &python, symbols[i].offset) = find(symbols[i].symbol);
		usable = PY_FIELD(void *, &python, symbols[i].offset) != NULL;
	}
	if (!usable) {
		python_gap("is built in a way that xtrace does not know, so it ran untraced");
		return false;
	}
	if (layout->version < PY(3, 12)) {
		python.request_extra = python.old_request_extra;
		python.set_extra = python.old_set_extra;
	}
	python.protect_stack = find("PyUnstable_ThreadState_SetStackProtection");
	if (layout->free_threaded) {
		python.stop_world = find("_PyEval_StopTheWorld");
		python.start_world = find("_PyEval_StartTheWorld");
	}
	return true;
}

void python_wrap_slot(PyObject *type, size_t slot, void *wrapper, void **real)
{
	void **place = &PY_FIELD(void *, type, python.layout.object_size + slot);

	if (*place != wrapper)
		*real = *place;
	*place = wrapper;
}

char *python_text(PyObject *text)
{
	unsigned long flags = text ? PY_FIELD(unsigned long, python_type(text),
					      python.layout.object_size + TYPE_FLAGS)
				   : 0;

	if (python.layout.version == PY(2, 7))
		return strdup(flags & TYPE_IS_BYTES ? python.string_text(text) : "");

	ssize_t length = flags & TYPE_IS_TEXT ? python.text_length(text) : 0;
	char *result = malloc(UTF8_MAX_SIZE * (size_t)length + 1), *at = result;

	if (!result)
		return NULL;
	for (ssize_t i = 0; i < length; i++)
		at = utf8_encode(at, python.text_at(text, i));
	*at = '\0';
	return result;
}

PyObject *python_item(PyObject *dictionary, const char *key)
{
	PyObject *type, *value, *traceback;

	if (!dictionary)
		return NULL;
	python.error_fetch(&type, &value, &traceback);

	PyObject *item = python.dict_get(dictionary, key);

	python.error_restore(type, value, traceback);
	return item;
}
