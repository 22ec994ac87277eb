/*
 * The lock that dl_iterate_phdr() takes. glibc frees the loader's other locks in a forked child,
 * but not this one. The runtime and libunwind both call that function, so without this a child
 * could hang at its own dlopen() because they held the lock, or in them because another thread did.
 */
#pragma once

/* Finds the lock, and has it freed in every child of fork(). Call once, after lookup_setup(). */
void loader_lock_setup(void);
