/*
 * Keeps each thread's latest name in its ring's header, where it outlasts a kill and --keep-last.
 * The kernel's name is followed by wrapping pthread_setname_np() and prctl(). Python's comes from
 * the hooks. Everything here is for use inside runtime_call(), without the process's lock.
 */
#pragma once

#include <pthread.h>

#include "utils/format/ring.h"

/* The calling thread's ring has been made, or is about to be unmapped. */
void thread_names_open(struct thread_identity *identity);
void thread_names_close(struct thread_identity *identity);

/* The calling thread runs `object`, a threading.Thread that has this name now. */
void thread_names_adopt(const void *object, const char *name);

/* `object` is being given this name. Nothing happens if `thread` has gone on to run another. */
void thread_names_change(pthread_t thread, const void *object, const char *name);

/* For use outside runtime_call(): the program has given the kernel this name for a thread. */
void thread_names_after_renaming(pthread_t thread, const char *name);

/* Makes dlsym on libc's own handle give the wrappers too, since that is how ctypes finds them. */
void thread_names_cover_libc(void);
