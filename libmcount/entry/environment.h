/*
 * xtrace's variables in the environment of a program that this process starts. These allocate on
 * the stack alone, as they run in vfork children and in signal handlers.
 */
#pragma once

#include <stdbool.h>

#define ENVIRONMENT_PRELOAD "LD_PRELOAD="

/* The value of the last entry that starts with `prefix`, such as "PATH=", or NULL. */
const char *environment_find(char *const environment[], const char *prefix);

/* What a child is to be told of start() and stop(), or "". */
const char *environment_state(void);

/* The runtime's path, if a program that is executed now could load it from there, or else NULL. */
const char *environment_library(void);

/* Why a program that is executed now could not join the recording, or NULL. It follows "it". */
const char *environment_obstacle(void);
#define ENVIRONMENT_NO_LIBRARY "cannot read xtrace's runtime, as after a change of user or root"

/*
 * Returns start(context, changed). `changed` is the environment with `library` preloaded and
 * xtrace's variables up to date, or without any of that if `library` is NULL.
 */
int environment_pass(char *const environment[], const char *library,
		     int (*start)(const void *context, char *const changed[]), const void *context);

/* Room for the next one's path. */
#define ENVIRONMENT_LOAN_SIZE 48

/*
 * Gets a descriptor of the runtime from the recorder, which stays open across exec, and gives a
 * path to preload it by. The caller closes it, or else the new runtime does. Returns it, or -errno.
 */
long environment_borrow_library(char path[ENVIRONMENT_LOAN_SIZE]);

/* From the constructor: closes such a descriptor, if the runtime was loaded by one. */
void environment_return_library(void);

/*
 * Takes the runtime out of this process's own LD_PRELOAD, for when a program that libc starts with
 * that environment could not load it, or would not know of a seccomp filter. The wrappers put it
 * back for each program that can have it.
 */
void environment_withdraw(void);
bool environment_is_withdrawn(void);
