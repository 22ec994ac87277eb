/*
 * Frees the lock of dl_iterate_phdr() in a forked child, as glibc does the loader's other locks.
 * The runtime and libunwind both take the lock. If any thread held it during the fork, the child
 * would hang at its next dlopen() or dl_iterate_phdr().
 */
#pragma once

/* Finds the lock, and has it freed in every child of fork(). Call once, after lookup_setup(). */
void loader_lock_setup(void);
