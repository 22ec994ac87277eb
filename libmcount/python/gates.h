/*
 * The direct path, from 3.12. A gate stands in for sys.monitoring's dispatcher at one call site in
 * the interpreter's loop. If no other tool wants the event, the gate records it and returns.
 * Otherwise it calls the dispatcher, which calls our callback among the others. direct.h puts the
 * gates in place.
 */
#pragma once

#include "libmcount/code/detour.h"
#include "libmcount/cpython/api.h"
#include "utils/format/event.h"

/* sys.monitoring's numbers for the events that gates record. */
enum gate_event {
	GATE_START,
	GATE_RESUME,
	GATE_RETURN,
	GATE_YIELD,
	GATE_EVENTS
};

/* The dispatcher's arguments differ between releases and builds, but are at most seven words. */
#define GATE_PARAMETERS                                                                            \
	uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g
#define GATE_ARGUMENTS a, b, c, d, e, f, g

typedef int (*gate_t)(GATE_PARAMETERS);

/* A release has at most four such calls, but a compiler may copy some. */
#define GATE_SITES 16

struct gates {
	PyObject *interpreter; /* whose events the gates record. NULL closes them */
	uint8_t tool_bit;      /* xtrace's, in that interpreter */

	/* Each call is entered here before it is aimed at a gate. */
	struct detour calls[GATE_SITES];
};

extern struct gates gates __attribute__((visibility("hidden")));

/* For each event, a bit for each tool that wants it in this code, globally or locally. */
ALWAYS_INLINE const uint8_t *gates_tools(PyObject *code)
{
	return PY_FIELD(const uint8_t *, code, python.layout.code_monitoring) +
	       python.layout.monitoring_active;
}

/* The index in `gates.calls` of the call that has led to a gate, from its return address. */
ALWAYS_INLINE size_t gates_site(const void *after)
{
	size_t site = 0;

	while (gates.calls[site].after != (uintptr_t)after)
		site++;
	return site;
}

/* The gate for a call that is now passing these as its first four arguments, or NULL. */
gate_t gates_choose(const uintptr_t arguments[4], bool is_exit);

/* The first two are the usual gates, in assembly. They leave unusual cases to the others. */
int arch_enter_gate(GATE_PARAMETERS);
int arch_leave_gate(GATE_PARAMETERS);
int gates_enter_usual(GATE_PARAMETERS);
int gates_leave_usual(GATE_PARAMETERS);
int gates_enter(PyObject *code, enum event_kind kind);
int gates_enter_sited(PyObject *code, enum event_kind kind, PyObject *frame,
		      PyObject *thread_state);
