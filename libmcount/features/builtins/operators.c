#include "libmcount/features/builtins/operators.h"

#include <string.h>

/* Scalars such as numpy.float64 compute by themselves, and leave arrays to numpy.generic. */
static const char *const types[] = { "numpy.ndarray", "numpy.generic" };

/* By the field of PyNumberMethods, from Python 3.5. */
static const char *const number_symbols[] = {
	"+",   "-",   "*",  "%",  "divmod()", "**", "-x", "+x",	 "abs()", NULL, "~x", "<<",
	">>",  "&",   "^",  "|",  NULL,	      NULL, NULL, "+=",	 "-=",	  "*=", "%=", "**=",
	"<<=", ">>=", "&=", "^=", "|=",	      "//", "/",  "//=", "/=",	  NULL, "@",  "@=",
};

/* By the last argument of tp_richcompare. */
static const char *const comparison_symbols[] = { "<", "<=", "==", "!=", ">", ">=" };

/* The `argument` of tp_richcompare's callable. That of the others is their field. */
#define COMPARISON COUNT_OF(number_symbols)

bool operators_are_watched;

static THREAD_LOCAL struct {
	const char *symbol;
	uintptr_t position; /* of an operator that has called no ufunc yet, or 0 */
	uintptr_t return_address;
	uint64_t state;		   /* of the thread, as the operator began */
	uintptr_t callee_position; /* of the last callable object, if the operator called it */
} running;

static void watch(PyObject *type, uintptr_t function, const char *name, size_t argument)
{
	struct callable *callable = callables_hook(function, ROLE_OPERATOR, type_name(type), name);

	if (callable && callable->role == ROLE_OPERATOR) {
		callable->argument = (uint8_t)argument;
		operators_are_watched = true;
	}
}

static bool calls_ufuncs(PyObject *type)
{
	for (size_t i = 0; i < COUNT_OF(types); i++)
		if (strcmp(type_name(type), types[i]) == 0)
			return true;
	return false;
}

void operators_hook_type(PyObject *type)
{
	const uintptr_t *numbers = (const uintptr_t *)type_slot(type, TYPE_AS_NUMBER);

	if (python.layout.version < PY(3, 6) || !numbers || !calls_ufuncs(type) ||
	    !control_string(recording.control, CONTROL_ARGUMENTS, NULL))
		return;
	for (size_t i = 0; i < COUNT_OF(number_symbols); i++)
		if (number_symbols[i])
			watch(type, numbers[i], number_symbols[i], i);
	watch(type, type_slot(type, TYPE_COMPARE), "tp_richcompare", COMPARISON);
}

/* The most that NumPy and the interpreter put on the stack between an operator and its ufunc. */
#define MAX_DISTANCE 4096u

static bool is_running_around(const uintptr_t *slot)
{
	return running.position - arch_position(slot) < MAX_DISTANCE &&
	       arch_call_is_open(slot, running.position, running.return_address) &&
	       (uint32_t)running.state == thread_depth(thread_current);
}

void operators_begin(const struct callable *callable, const uintptr_t *slot)
{
	uint64_t state = thread_state(thread_current);
	unsigned comparison = (unsigned)(uintptr_t)arch_argument(slot, 2);

	/* NumPy reuses a large temporary by calling `*=` for `*`. */
	if (state == running.state && is_running_around(slot))
		return;
	running.symbol = callable->argument == COMPARISON
				 ? comparison_symbols[comparison % COUNT_OF(comparison_symbols)]
				 : number_symbols[callable->argument];
	running.position = arch_position(slot);
	running.return_address = *slot;
	running.state = state;
}

void operators_meet_call(const uintptr_t *slot)
{
	running.callee_position = is_running_around(slot) ? arch_position(slot) : 0;
	running.position = 0;
}

void operators_add(struct values *values, const uintptr_t *slot)
{
	size_t before = values->size;

	if (running.callee_position != arch_position(slot) || values->is_full)
		return;
	values_tag(values, VALUE_BY_OPERATOR);
	values_name(values, running.symbol);
	values_fit_or_drop(values, before);
}
