/* Gives a program's steps their CPU time, by which of the chosen functions were open. */
#pragma once

#include "utils/trace/walk.h"
#include "utils/whatif/program.h"

/* `bits` says, for each function, which of the speed-ups apply to it and to what it calls. */
void work_share_out(struct program *program, const struct waits *waits,
		    const struct thread_awaits *awaits, const uint64_t *bits);

/*
 * A forked child runs the code of the innermost frame that it inherited, and those around that
 * merely led to the fork: a faster Pool() makes no worker faster.
 */
static inline bool work_is_forked_frame(const struct thread *thread, const struct walk_event *event)
{
	return (event->flags & WALK_INHERITED) && thread->process && thread->process->forked_from;
}
