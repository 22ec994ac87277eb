/* Gives each thread its struct thread: makes it, frees it, and swaps it for a vfork child. */
#pragma once

#include "libmcount/core/thread.h"

void thread_setup(void);

/*
 * The calling thread, with a ring in this process. NULL if its calls are not to be recorded. It
 * uses no vector register, and is safe in signal handlers.
 */
struct thread *thread_attach(void);

/* As thread_attach(), from inside runtime_call(). */
struct thread *thread_attach_muted(void);

/* Lets go of the calling thread's ring and frames, inside runtime_call(). */
void thread_leave_recording(void);

/*
 * A blocked thread cannot write its open frames, so another does that for it while recording is
 * held: it prepares a thread and enters the frames, and pause_release() offers them. The
 * blocked thread takes the ring and the frames over at its next event. These run inside
 * runtime_call(), but for thread_may_be_prepared().
 */
struct thread *thread_prepare(int32_t tid);
void thread_offer_prepared(void);
bool thread_may_be_prepared(void);
void thread_take_prepared(void);

/* Set by that, and cleared by whoever then brings the frames up to date. */
extern THREAD_LOCAL bool thread_was_prepared __attribute__((visibility("hidden")));

/* False in a vfork child, and in a thread past its last destructor. */
bool thread_is_settled(void);
enum thread_origin thread_origin(void);

/* While muted, a thread records nothing. Only runtime_call() mutes. */
void thread_mute(void);
void thread_unmute(void);
bool thread_is_muted(void);

/*
 * In a forked child, maps scratch memory where the parent's ring was. If a signal handler forked in
 * the middle of the hot path, the interrupted code will still store to that address.
 */
void thread_cover_ring(void);

/* A vfork child borrows its parent's thread-local storage, and gets a ring of its own. */
struct thread *thread_own(void);
void thread_lend(struct thread *parent);
void thread_note_exec(void);
void thread_reclaim(struct thread *parent);

/* The vfork child may no longer read the clock, so it records nothing after these ticks. */
void thread_stop_child_clock(uint64_t ticks);
