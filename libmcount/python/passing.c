/*
 * A frame does not say how its parameters got their values. The caller's bytecode has the keywords
 * and the number of positional arguments, unless it unpacks them. From 3.11 the frame also has its
 * function, and a value that is not that function's default was certainly passed.
 */
#include "libmcount/python/passing.h"

#include "libmcount/cpython/objects.h"
#include "libmcount/python/calling.h"
#include "libmcount/python/hooks.h"

#define MAX_NAMED 200

enum likeness {
	MAY_BE_DEFAULT, /* before 3.11 */
	IS_DEFAULT,
	IS_NOT_DEFAULT,
	HAS_NO_DEFAULT,
};

static enum likeness compare_with_default(const struct parameters_frame *frame, size_t index)
{
	const struct python_layout *layout = &python.layout;

	if (layout->version < PY(3, 11))
		return MAY_BE_DEFAULT;

	PyObject *function =
		hooks_untagged(PY_FIELD(uintptr_t, frame->frame, FRAME_FUNCTION(layout->version)));
	size_t positional = frame->parameters->positional;
	PyObject *defaults =
		index < positional ? python.defaults(function) : python.keyword_defaults(function);
	PyObject *usual = NULL;

	if (defaults && index >= positional) {
		PyObject *names = PY_FIELD(PyObject *, hooks_frame_code(frame->frame),
					   layout->code_filename + CODE_LOCAL_NAMES);

		usual = python.dict_find(defaults, python.tuple_get(names, (ssize_t)index));
	} else if (defaults && positional - index <= (size_t)python.tuple_size(defaults)) {
		usual = python.tuple_get(defaults, python.tuple_size(defaults) -
							   (ssize_t)(positional - index));
	}
	return !usual					 ? HAS_NO_DEFAULT
	       : usual == parameters_value(frame, index) ? IS_DEFAULT
							 : IS_NOT_DEFAULT;
}

/* VALUE_PASSED_SOMEHOW if the call does not explain the value. */
static enum value_passed judge(const struct parameters_frame *frame, struct calling calling,
			       size_t index)
{
	const struct parameters *parameters = frame->parameters;
	bool is_plain = calling.style == CALLING_PLAIN, has_place = index < parameters->positional;

	if (is_plain && (calling.keywords >> index & 1))
		return VALUE_PASSED_BY_KEYWORD;
	if (has_place &&
	    ((is_plain && index < calling.positional) || (!index && parameters->has_self)))
		return VALUE_PASSED_BY_POSITION;

	enum likeness likeness = compare_with_default(frame, index);

	/* A bound method is passed one more than the call has. */
	bool may_be_last = is_plain && index == calling.positional &&
			   (parameters->has_self || likeness == HAS_NO_DEFAULT);

	if (likeness != IS_DEFAULT && has_place &&
	    (may_be_last || calling.style == CALLING_IMPLIED))
		return VALUE_PASSED_BY_POSITION;
	return likeness <= IS_DEFAULT ? VALUE_NOT_PASSED : VALUE_PASSED_SOMEHOW;
}

/* Returns whether the call explains all the values. */
static bool judge_all(const struct parameters_frame *frame, struct calling calling, uint8_t *passed)
{
	const struct parameters *parameters = frame->parameters;
	bool is_explained = parameters->takes_keywords || !calling.has_other_keywords;

	for (size_t i = 0; i < parameters->named; i++) {
		passed[i] = judge(frame, calling, i);
		is_explained &= passed[i] != VALUE_PASSED_SOMEHOW;
	}
	return is_explained;
}

static bool add_extra(struct values *values, PyObject *keyword, PyObject *object)
{
	size_t before = values->size;

	if (keyword)
		values_add_keyword(values, keyword);
	values_add_type(values, object);
	return values_fit(values, before);
}

/* Adds what *args or **kwargs holds. */
static bool add_extras(struct values *values, PyObject *extras)
{
	PyObject *type = extras ? python_type(extras) : NULL, *keyword, *object;

	for (ssize_t i = 0; type == python.tuple_type && i < python.tuple_size(extras); i++)
		if (!add_extra(values, NULL, python.tuple_get(extras, i)))
			return false;
	for (ssize_t at = 0; type && type_has(type, TYPE_IS_DICT) &&
			     python.dict_next(extras, &at, &keyword, &object);)
		if (!add_extra(values, keyword, object))
			return false;
	return true;
}

void passing_add(struct values *values, handle_t handle, const struct parameters_frame *frame,
		 PyObject *caller)
{
	const struct parameters *parameters = frame->parameters;
	const struct calling unknown = { .style = CALLING_UNKNOWN };
	uint8_t passed[MAX_NAMED];
	size_t before = values->size;

	if (!parameters->count || parameters->named > MAX_NAMED)
		return;

	struct calling calling =
		calling_find(caller, handle, hooks_frame_code(frame->frame), parameters->named);

	/* Something that is not traced, such as a functools.partial, may stand between the two. */
	if (calling.style == CALLING_UNKNOWN || !judge_all(frame, calling, passed)) {
		if (python.layout.version < PY(3, 11))
			return;
		judge_all(frame, unknown, passed);
	}
	values_tag(values, VALUE_AS_PASSED);
	values_text(values, passed, parameters->named);

	bool has_room = values_fit_or_drop(values, before);

	for (size_t i = parameters->named; has_room && i < parameters->count; i++)
		has_room = add_extras(values, parameters_value(frame, i));
}
