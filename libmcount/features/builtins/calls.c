#include "libmcount/features/builtins/calls.h"

#include "libmcount/cpython/objects.h"
#include "libmcount/features/builtins/arrays.h"
#include "libmcount/features/builtins/bindings.h"
#include "libmcount/features/builtins/callables.h"
#include "libmcount/features/builtins/operators.h"
#include "utils/format/method.h"

/* A vectorcall's count has a flag in its top bit. */
#define COUNT_OF_ARGUMENTS(word) ((uintptr_t)(word) << 1 >> 1)

struct call {
	struct values *values;
	const struct callable *callable;
	const uintptr_t *slot;
	bool is_wary;
};

static bool add(const struct call *call, PyObject *keyword, PyObject *object)
{
	size_t before = call->values->size;

	if (keyword)
		values_add_keyword(call->values, keyword);
	if (call->is_wary)
		values_add_pointer(call->values, object);
	else
		values_add_object(call->values, object);
	return values_fit(call->values, before);
}

static bool is_a(const struct call *call, PyObject *object, unsigned long flag)
{
	return object && (!call->is_wary || values_can_read(object)) &&
	       type_has(python_type(object), flag);
}

static void add_tuple(const struct call *call, PyObject *tuple, PyObject *keywords)
{
	ssize_t count = is_a(call, tuple, TYPE_IS_TUPLE) ? python.tuple_size(tuple) : 0, at = 0;
	bool has_keywords = is_a(call, keywords, TYPE_IS_DICT);
	PyObject *name, *object;

	for (ssize_t i = 0; i < count; i++)
		if (!add(call, NULL, python.tuple_get(tuple, i)))
			return;
	while (has_keywords && python.dict_next(keywords, &at, &name, &object))
		if (!add(call, name, object))
			return;
}

/* Adds a vectorcall's arguments. Its vector, count and keywords begin at C argument `first`. */
static void add_vector(const struct call *call, unsigned first, bool has_names)
{
	PyObject *const *objects = arch_argument(call->slot, first);
	size_t count = COUNT_OF_ARGUMENTS(arch_argument(call->slot, first + 1));
	PyObject *names = has_names ? arch_argument(call->slot, first + 2) : NULL;
	size_t named = is_a(call, names, TYPE_IS_TUPLE) ? (size_t)python.tuple_size(names) : 0;

	for (size_t i = 0; i < count + named; i++)
		if ((call->is_wary && !sys_is_readable(objects + i)) ||
		    !add(call, i < count ? NULL : python.tuple_get(names, (ssize_t)(i - count)),
			 objects[i]))
			return;
}

/* Whether the first argument is a real `self`, and not a module, a type or the function itself. */
static bool has_self(const struct call *call, PyObject *self)
{
	const struct callable *callable = call->callable;

	if (callable->role != ROLE_METHOD && callable->role != ROLE_TYPE_CALL)
		return false;
	return self && !callable->is_named_by_self && (!call->is_wary || values_can_read(self)) &&
	       !object_is_instance(self, python.module_type) && !object_is_type(self) &&
	       !bindings_is_function(self);
}

static unsigned convention_of(const struct callable *callable, PyObject *self)
{
	if (callable->role == ROLE_METHOD)
		return callable->convention |
		       (python.layout.version == PY(3, 6) && callable->convention == METH_FASTCALL
				? METH_KEYWORDS
				: 0);

	bool is_vector = callable->role == ROLE_TYPE_VECTORCALL;

	if (callable->role == ROLE_OBJECT || callable->role == ROLE_TYPE_CALL)
		is_vector = object_vectorcall(self) == callable->address;
	return (is_vector ? METH_FASTCALL : METH_VARARGS) | METH_KEYWORDS;
}

/* `del a[i]` assigns NULL. */
static void add_indexing(struct call call)
{
	PyObject *assigned =
		call.callable->role == ROLE_SET_ITEM ? arch_argument(call.slot, 2) : NULL;

	/* Whoever calls such a slot directly passes objects too, and checking costs microseconds.
	 */
	call.is_wary = false;
	values_tag(call.values, VALUE_SELF);
	if (add(&call, NULL, arch_argument(call.slot, 0)) &&
	    add(&call, NULL, arch_argument(call.slot, 1)) && assigned)
		add(&call, NULL, assigned);
}

static void add_arguments(void *argument)
{
	const struct call *call = argument;
	PyObject *self = arch_argument(call->slot, 0);

	if (arrays_is_indexing(call->callable)) {
		add_indexing(*call);
		return;
	}

	/* A compiled function's body gets its arguments in a way of the compiler's own. */
	if (call->callable->argument) {
		values_tag(call->values, VALUE_MORE);
		return;
	}
	if (call->is_wary && call->callable->role != ROLE_METHOD && !values_can_read(self))
		return;

	unsigned convention = convention_of(call->callable, self);
	bool has_keywords = convention & METH_KEYWORDS;

	if (has_self(call, self)) {
		values_tag(call->values, VALUE_SELF);
		if (!add(call, NULL, self))
			return;
	}
	if (convention & METH_FASTCALL)
		add_vector(call, convention & METH_METHOD ? 2 : 1, has_keywords);
	else if (convention & (METH_VARARGS | METH_KEYWORDS))
		add_tuple(call, arch_argument(call->slot, 1),
			  has_keywords ? arch_argument(call->slot, 2) : NULL);
	else if (convention & METH_O)
		add(call, NULL, arch_argument(call->slot, 1));
	else if (!convention)
		values_tag(call->values, VALUE_MORE);
	if (call->callable->role == ROLE_OBJECT)
		operators_add(call->values, call->slot);
}

void calls_add_arguments(struct values *values, const uintptr_t *slot, uintptr_t pc)
{
	const struct callable *callable = callables_find(pc);
	struct call call = { values, callable, slot, calls_are_wary(pc) };

	if (!callable || python.layout.version < PY(3, 6) || !objects_may_be_used())
		return;

	/* A direct caller may count on vector registers that the ABI lets a function change. */
	if (call.is_wary)
		arch_call_preserving(add_arguments, &call);
	else
		add_arguments(&call);
}

struct outcome {
	struct values *values;
	PyObject *result;
};

static void add_result_warily(void *argument)
{
	const struct outcome *outcome = argument;

	if (outcome->result)
		values_add_pointer(outcome->values, outcome->result);
	else
		values_add_result(outcome->values, NULL);
}

void calls_add_result(struct values *values, const uintptr_t *slot, const struct frame *frame)
{
	struct outcome outcome = { values, (PyObject *)arch_result(slot) };

	if (python.layout.version < PY(3, 6) || !objects_may_be_used())
		return;
	if ((frame->function & FRAME_TYPES) == FRAME_STATUS)
		outcome.result = (int)arch_result(slot) < 0 ? NULL : python.none;
	if (frame->selection & SELECTION_WARY)
		arch_call_preserving(add_result_warily, &outcome);
	else
		values_add_result(values, outcome.result);
}

bool calls_are_wary(uintptr_t pc)
{
	const struct callable *callable = callables_find(pc);

	return !callable || (callable->flags & PATCH_DIRECT);
}
