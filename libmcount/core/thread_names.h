/*
 * Keeps each thread's latest name in its ring's header, where it outlasts a kill and --keep-last.
 * The kernel's name is followed by wrapping pthread_setname_np() and prctl(). Python's comes from
 * the hooks. Everything here is for use inside runtime_call(), without the process's lock.
 */
#pragma once

#include <pthread.h>

#include "libmcount/core/thread.h"

/* Call these when the calling thread's ring has been made, and before the ring is unmapped. */
void thread_names_open(struct thread_identity *identity);
void thread_names_close(struct thread_identity *identity);

/* Notes that the calling thread runs `object`, a threading.Thread whose name is `name`. */
void thread_names_adopt(const void *object, const char *name);

/* Notes that the Thread `object` is being renamed. Does nothing if `thread` now runs another. */
void thread_names_change(pthread_t thread, const void *object, const char *name);

/* Notes that the program has set a thread's name in the kernel. Call outside runtime_call(). */
void thread_names_after_renaming(pthread_t thread, const char *name);

/* Makes dlsym on libc's own handle give the wrappers too, since that is how ctypes finds them. */
void thread_names_cover_libc(void);

/* For a ring that is made for another thread: gives it the kernel's name, and then Python's. */
void thread_names_read(struct thread_identity *identity);
void thread_names_write(struct thread *thread, const char *name);
