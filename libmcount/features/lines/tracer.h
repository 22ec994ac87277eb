/*
 * Lines before 3.12, through the thread's C trace function. Ours is in place only while a chosen
 * frame is the one that runs, so other frames keep their speed.
 *
 * The trace function's object, which sys.gettrace() gives, is never touched. If the program has a
 * trace function of its own, ours passes every event on to it.
 */
#pragma once

#include "libmcount/core/action.h"
#include "libmcount/core/thread.h"

/* Has the hook tell of each frame. This lasts until line_tracer_remove(). */
void line_tracer_install(void);
void line_tracer_remove(void);

/* The thread has found frames that began while nothing was recorded. Some may be chosen. */
void line_tracer_adopt(struct thread *thread);

/* The thread goes on in another greenlet. */
void line_tracer_switch(void);

/*
 * With a trace function in place, `await` and `yield from` in 3.10 and 3.11 go through the send
 * method. The program makes no such call, so the trace must not have it. The first of these flags
 * those methods, and the second says whether to hide a call that is beginning.
 */
void line_tracer_flag_builtin(struct action *action, const char *qualname);
bool line_tracer_hides(const struct thread *thread, handle_t handle);
