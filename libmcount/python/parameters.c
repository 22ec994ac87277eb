#include "libmcount/python/parameters.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libmcount/cpython/objects.h"
#include "libmcount/python/passing.h"

#define CODE_HAS_VARARGS 0x4
#define CODE_HAS_VARKEYWORDS 0x8

#define LONGEST_MODULE_NAME 250

static size_t number_of(PyObject *code, const char *attribute)
{
	AUTO_RELEASE PyObject *object = python.attribute(code, attribute);

	return object ? (size_t)python.as_long(object) : 0;
}

/*
 * Finds an argument's slot. If an inner function shares it, it is in a cell: up to 3.10 in a slot
 * after the locals, and later in its own slot.
 */
static struct parameter locate(PyObject *code, PyObject *cells, uint32_t index, const char *name)
{
	for (ssize_t i = 0; i < python.tuple_size(cells); i++) {
		AUTO_FREE char *cell = python_text(python.tuple_get(cells, i));
		bool is_it = cell && strcmp(cell, name) == 0;

		if (is_it && python.layout.version < PY(3, 11))
			index = (uint32_t)(number_of(code, "co_nlocals") + (size_t)i);
		if (is_it)
			return (struct parameter){ index, true };
	}
	return (struct parameter){ index, false };
}

/* `names` has each on a line. */
static bool starts_with_self(const char *names)
{
	return strncmp(names, "self\n", strlen("self\n")) == 0 ||
	       strncmp(names, "cls\n", strlen("cls\n")) == 0;
}

struct request {
	PyObject *code;
	handle_t handle;
};

static void prepare(void *argument)
{
	const struct request *request = argument;
	PyObject *code = request->code;
	AUTO_RELEASE PyObject *names = python.attribute(code, "co_varnames");
	AUTO_RELEASE PyObject *cells = python.attribute(code, "co_cellvars");
	int flags = PY_FIELD(int, code, python.layout.code_flags);
	size_t positional = number_of(code, "co_argcount");
	size_t named = positional + number_of(code, "co_kwonlyargcount");
	size_t starred = named + !!(flags & CODE_HAS_VARARGS);
	size_t count = starred + !!(flags & CODE_HAS_VARKEYWORDS), size = 0;
	struct parameters *parameters =
		malloc(sizeof(*parameters) + count * sizeof(struct parameter));
	AUTO_FREE char *text = NULL;
	FILE *stream = names && cells && parameters ? open_memstream(&text, &size) : NULL;

	for (uint32_t i = 0; stream && i < count; i++) {
		AUTO_FREE char *name = python_text(python.tuple_get(names, i));

		parameters->items[i] = locate(code, cells, i, name ? name : "");
		fprintf(stream, "%s%s\n",
			i < named     ? ""
			: i < starred ? "*"
				      : "**",
			name ? name : "");
	}

	bool kept =
		stream && fclose(stream) == 0 &&
		process_log(&(struct log_record){
			LOG_PARAMETERS, { event_operand(request->handle) }, { { text, size } } });

	if (kept) {
		parameters->count = count;
		parameters->named = named;
		parameters->positional = positional;
		parameters->takes_keywords = flags & CODE_HAS_VARKEYWORDS;
		parameters->has_self = starts_with_self(text);
		action_of(request->handle)->parameters = parameters;
	} else {
		free(parameters);
		process_lasting_gap("out of memory; some arguments are left out", 0,
				    REPLAY_IN_EDITION);
	}
}

void parameters_prepare(PyObject *code, handle_t handle)
{
	objects_call(prepare, &(struct request){ code, handle });
}

PyObject *parameters_value(const struct parameters_frame *frame, size_t index)
{
	const struct parameter *parameter = &frame->parameters->items[index];
	PyObject *object = parameters_local(frame->frame, parameter->slot);

	return parameter->is_cell && frame->has_cells && object &&
			       python_type(object) == python.cell_type
		       ? OBJECT_FIELD(PyObject *, object, 0)
		       : object;
}

/* The Python frame that is making the call, or NULL. A generator's first step is not its call. */
static PyObject *find_caller(handle_t handle, PyObject *frame)
{
	const struct thread *thread = thread_current;

	if ((handle & HANDLE_GENERATOR) ||
	    (thread_top(thread, thread_state(thread))->function & FRAME_NATIVE))
		return NULL;
	return frame ? python_running_frame() : python_outer_frame(python_running_frame());
}

void parameters_add(struct values *values, handle_t handle, PyObject *frame)
{
	/* From 3.11 a frame makes its own cells, so the frame hook sees them only in generators. */
	const struct parameters_frame callee = {
		.parameters = action_of(handle)->parameters,
		.frame = frame ? frame : python_running_frame(),
		.has_cells =
			!frame || python.layout.version < PY(3, 11) || (handle & HANDLE_GENERATOR),
	};

	if (!callee.parameters)
		return;
	for (size_t i = 0; i < callee.parameters->count; i++) {
		size_t before = values->size;

		values_add_object(values, parameters_value(&callee, i));
		if (!values_fit(values, before))
			return;
	}
	passing_add(values, handle, &callee, find_caller(handle, frame));
}

void parameters_add_module(struct values *values, PyObject *frame)
{
	PyObject *name = parameters_local(frame ? frame : python_running_frame(), 0);

	values->text_limit = LONGEST_MODULE_NAME;
	if (name && type_has(python_type(name), TYPE_IS_TEXT))
		values_add_text(values, name);
}
