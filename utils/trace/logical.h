/*
 * The logical tree, which a walk gives if its filter has `awaits`:
 *
 * - A call that is suspended and resumed has one entry and one exit.
 * - The time for which it is suspended is a frame of the function <await>, in the call that
 * awaited.
 * - Work that is handed on, to a task, a greenlet, a pool or a thread, lies in its host. That is
 * the innermost of the calls that were open at the hand-off which lasts until the work ends. If the
 *   host is then awaiting, directly or through its scheduler, the work lies in that <await>.
 *
 * Such work comes last in its host, in the order in which it began, so time may go back there. It
 * runs beside the host, and may add up to more. It leaves a call's self time as it is, and an
 * <await> keeps as self time what no such work covers. Where the work really ran, as in an event
 * loop's call, it counts in the total and not in the self time.
 */
#pragma once

#include "utils/trace/trace.h"

#define LOGICAL_AWAIT "<await>"

/* Whether the process has tasks, greenlets, other coroutines or hand-offs. */
bool logical_has_links(const struct process *process);

/* Whether any of the trace's calls may have been suspended by an await or a greenlet. */
bool logical_has_suspensions(const struct trace *trace);

/* Whether the logical tree may differ from the plain one, and the trace has what it takes. */
bool logical_is_of_use(const struct trace *trace);

/*
 * Call this before any walk with `awaits`; filter_prepare() does. It reads, once, each process that
 * has coroutines or hand-offs, into a temporary file. Handed-on work has lanes only if
 * lanes_load() comes after this.
 */
bool logical_load(struct trace *trace, struct error *error);

/* For trace.c. The first adds <await>, if the trace has any use for it. */
void logical_add_function(struct trace *trace);
void logical_free(struct trace *trace);
