/*
 * Charges work to the calls that handed it on: tasks, greenlets, threads and the jobs of pools. It
 * follows the strands and tickets of utils/trace/stitch.h.
 *
 * Work belongs to all the calls that were open at its hand-off, however long it lasts, so that no
 * verdict depends on timing. The logical tree's hosts would not do for that. workers.h has the one
 * exception. A task also belongs to a scope that it runs inside, as when the scope runs its loop,
 * unless it is the work of another call of that scope.
 */
#pragma once

#include "utils/gate/ledger.h"

/* Why no work can be followed in this trace with this filter, or 0. */
enum doubt following_obstacle(const struct trace *trace, const struct filter *filter);

/* Whether following_charge() reads the thread, so that a walk must not open scopes in it. */
bool following_covers(const struct thread *thread);

/* Whether the thread is the one that its process began with, which nobody has handed work to. */
static inline bool following_is_main(const struct thread *thread)
{
	return thread->identity.tid == thread->identity.pid;
}

void following_charge(struct ledger *ledger, struct trace *trace, const struct filter *filter);
