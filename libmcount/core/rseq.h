/*
 * The rseq area through which the kernel restarts a thread's hot path after a signal.
 *
 * A thread has one area at most. From 2.35 glibc registers it, unless it is told not to. Otherwise
 * the runtime does, until the program asks to register its own; the runtime then uses that one.
 */
#pragma once

#include "libmcount/core/thread.h"

void rseq_setup(void);

/* These run inside runtime_call(), on the thread itself. rseq_attach() sets `thread->section`. */
void rseq_attach(struct thread *thread, bool is_vfork_child);
void rseq_detach(struct thread *thread);

/*
 * Call at a traced function's first call. Leaves a gap if the function is running as a signal
 * handler, on a thread that has no area that the runtime can use. Uses no vector register.
 */
void rseq_check_caller(const struct thread *thread, uintptr_t return_address);

/* Makes the program's own rseq system call. Returns 0 or -errno. */
long rseq_for_program(struct rseq *area, uint32_t size, int flags, uint32_t signature);
