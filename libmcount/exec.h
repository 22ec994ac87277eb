/* Keeps the runtime in the environment of every program that this process executes. */
#pragma once

#include <stdbool.h>

/* Finds libc's functions ahead of time: a forked child cannot safely ask the loader. */
void exec_setup(void);

/*
 * The wrapper for pidfd_spawn or pidfd_spawnp, or NULL for another name or if libc lacks it. These
 * are not exported, since a program that probes for them must not find them on an older glibc.
 */
void *exec_unexported(const char *name);

/* The value of the last entry that starts with `prefix`, such as "PATH=", or NULL. */
const char *exec_variable(char *const environment[], const char *prefix);

/* What a child is to be told of start() and stop(), or "". */
const char *exec_state(void);

/* Whether a new program could load the runtime and reach the recording, and the reason if not. */
bool exec_can_be_joined(void);
#define EXEC_UNREACHABLE "cannot open the data directory or the runtime, as after a change of user"
