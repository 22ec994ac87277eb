/* Which struct thread the calling thread has: its birth, its end, and its loan to a vfork child. */
#pragma once

#include "libmcount/core/thread.h"

void thread_setup(void);

/*
 * The calling thread, with a ring in this process. NULL if its calls are not to be recorded. It
 * uses no vector register, and is safe in signal handlers.
 */
struct thread *thread_attach(void);

/* The same, from inside runtime_call(). */
struct thread *thread_attach_muted(void);

/* Lets go of the calling thread's ring and frames, inside runtime_call(). */
void thread_leave_recording(void);

/* False in a vfork child, and in a thread past its last destructor. */
bool thread_is_settled(void);
enum thread_origin thread_origin(void);

/* While muted, a thread records nothing. Only runtime_call() mutes. */
void thread_mute(void);
void thread_unmute(void);
bool thread_is_muted(void);

/*
 * In a forked child, puts memory where the parent's ring was. A signal handler may have forked in
 * the middle of the hot path, which then goes on to store there.
 */
void thread_cover_ring(void);

/* A vfork child borrows its parent's thread-local storage, and gets a ring of its own. */
struct thread *thread_own(void);
void thread_lend(struct thread *parent);
void thread_reclaim(struct thread *parent);
