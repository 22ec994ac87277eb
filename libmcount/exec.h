/* Keeps the runtime in the environment of every program that this process executes. */
#pragma once

/* Finds libc's functions ahead of time: a forked child cannot safely ask the loader. */
void exec_setup(void);

/*
 * The wrapper for pidfd_spawn or pidfd_spawnp, or NULL for another name or if libc lacks it. These
 * are not exported, since a program that probes for them must not find them on an older glibc.
 */
void *exec_unexported(const char *name);
