#include "libmcount/features/collector/collector.h"

#include <string.h>

#include "libmcount/code/modules.h"
#include "libmcount/core/action.h"
#include "libmcount/core/runtime.h"
#include "libmcount/core/stale_frames.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/python/resume.h"
#include "utils/format/method.h"

#define GENERATIONS 3

static PyObject *real;	 /* the list of callbacks that the interpreter reads */
static PyObject *shadow; /* what the program sees as gc.callbacks, or NULL if it sees `real` */
static PyObject *first, *last;
static bool is_listed; /* `first` was put in a list that the program can see */

static handle_t handles[GENERATIONS];

static void name_generation(void *argument)
{
	handle_t *handle = argument;
	struct log_record record = { .type = LOG_FUNCTION };
	char name[] = "<gc:0>";

	name[strlen("<gc:")] = (char)('0' + (handle - handles));
	record.numbers[FUNCTION_KIND] = FUNCTION_KIND_GC;
	record.numbers[FUNCTION_BARE] = true;
	record.strings[FUNCTION_MODULE] = log_text("gc");
	record.strings[FUNCTION_QUALNAME] = log_text(name);
	*handle = action_name(*handle, &record, FRAME_REGION);
}

/*
 * If so, a collection gets no frame: the traced functions that call our callback would end inside
 * that frame, and they show the collection anyway.
 */
static bool is_interpreter_traced(void)
{
	const struct module *module = modules_known((uintptr_t)python.object->l_ld);

	return module && module->traced_in == recording.edition;
}

/* With no frame open, the collection is the interpreter's own clean-up, and is left out. */
static void open_frame(struct thread *thread, handle_t *handle)
{
	if ((!thread_depth(thread) && !recording.control->startup) || is_interpreter_traced())
		return;
	if (!handle_is_current(*handle))
		runtime_call(name_generation, handle);
	if (*handle)
		thread_enter(thread, *handle, EVENT_CALL, handle_marks(*handle));
}

/* A finaliser may have opened a region, or ended one that is outside the collection. */
static void close_frame(struct thread *thread, handle_t handle)
{
	uint32_t depth = handle ? stale_find(thread, handle) : 0;

	if (depth)
		stale_close_from(thread, depth);
}

static handle_t *handle_for(PyObject *details)
{
	PyObject *number = python_item(details, "generation");
	long generation = number ? python.as_long(number) : 0;

	return generation >= 0 && generation < GENERATIONS ? &handles[generation] : NULL;
}

/* Also copies the program's callbacks into `real`, which the interpreter reads as it goes. */
static PyObject *on_first(PyObject *self UNUSED, PyObject *const *args, size_t count,
			  PyObject *names UNUSED)
{
	bool is_phase = (uint32_t)count == 2 && python.text_length(args[0]) > 2;
	struct thread *thread = is_phase ? resume_thread() : NULL;
	handle_t *handle = thread ? handle_for(args[1]) : NULL;

	if (handle && python.text_at(args[0], 2) == 'a') /* "start", not "stop" */
		open_frame(thread, handle);
	else if (handle)
		close_frame(thread, *handle);
	if (shadow && python.list_size(shadow) && python.list_set(real, 1, INT_MAX, shadow) == 0)
		python.list_append(real, last);
	python.error_clear();
	python.retain(python.none);
	return python.none;
}

static PyObject *on_last(void)
{
	python.list_set(real, 1, INT_MAX, NULL);
	python.error_clear();
	python.retain(python.none);
	return python.none;
}

/* Bypasses the usual call wrapper, whose RecursionError the interpreter would print. */
static PyObject *make_callback(const struct method_definition *definition)
{
	PyObject *function = python.builtin_new(definition, NULL, NULL);

	if (function)
		PY_FIELD(uintptr_t, function, python.layout.builtin_vectorcall) =
			definition->function;
	return function;
}

/* Makes a private gc module, since an import would show in sys.modules and under -X importtime. */
static PyObject *find_list(void)
{
	const struct builtin_module *entry = *python.builtin_modules;

	while (entry->name && strcmp(entry->name, "gc") != 0)
		entry++;

	PyObject *made = entry->name ? entry->make() : NULL;
	AUTO_RELEASE PyObject *module =
		!made || python_type(made) == python.module_type ? made : python.module_new("gc");

	if (module != made && module)
		python.module_run(module, made);

	PyObject *list = module ? python_item(python.module_dict(module), "callbacks") : NULL;

	python.retain(list);
	return list;
}

void collector_begin(void)
{
	static const struct method_definition definitions[] = {
		{ "xtrace", (uintptr_t)on_first, METH_FASTCALL_KEYWORDS, NULL },
		{ "xtrace", (uintptr_t)on_last, METH_FASTCALL_KEYWORDS, NULL },
	};

	if (python.layout.version < PY(3, 8))
		return;
	first = make_callback(&definitions[0]);
	last = make_callback(&definitions[1]);
	real = first && last ? find_list() : NULL;
	shadow = real && !runtime.is_late && !python.list_size(real) ? python.list_new(0) : NULL;
	is_listed = false;
	if (shadow)
		python.list_append(real, first);
	collector_set_hooked(true);
	python.error_clear();
}

void collector_take_module(PyObject *dictionary)
{
	if (shadow && python_item(dictionary, "callbacks") == real)
		python.dict_set(dictionary, "callbacks", shadow);
}

/* Our callback goes first, where a pop() or a callback that removes itself does not disturb it. */
void collector_set_hooked(bool wanted)
{
	if (!real || shadow)
		return;

	bool was_there = false;

	for (ssize_t i = python.list_size(real); i--;)
		if (python.list_get(real, i) == first)
			was_there = python.list_set(real, i, i + 1, NULL) == 0;
	if (is_listed && !was_there)
		process_gap("the program emptied gc.callbacks, so later collections have no frames",
			    0);
	is_listed = wanted && python.list_insert(real, 0, first) == 0;
	python.error_clear();
}
