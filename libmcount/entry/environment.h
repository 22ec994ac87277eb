/*
 * Sets xtrace's variables in the environment of a program that this process starts. These functions
 * allocate only on the stack, because they run in vfork children and in signal handlers.
 */
#pragma once

#include <stdbool.h>

#define ENVIRONMENT_PRELOAD "LD_PRELOAD="

/* The value of the last entry that starts with `prefix`, such as "PATH=", or NULL. */
const char *environment_find(char *const environment[], const char *prefix);

/* The value of LAYOUT_STATE for a child: whether start() or stop() is in force, or "". */
const char *environment_state(void);

/* The runtime's path, if a program that is executed now could load it from there, or else NULL. */
const char *environment_library(void);

/* Why a program executed now could not join the recording, worded to follow "it"; or NULL. */
const char *environment_obstacle(void);
#define ENVIRONMENT_NO_LIBRARY "cannot read xtrace's runtime, as after a change of user or root"

/*
 * Returns start(context, changed). `changed` is the environment with `library` preloaded and
 * xtrace's variables up to date, or without any of that if `library` is NULL.
 */
int environment_pass(char *const environment[], const char *library,
		     int (*start)(const void *context, char *const changed[]), const void *context);

/* Room for the path that environment_borrow_library() writes. */
#define ENVIRONMENT_LOAN_SIZE 48

/*
 * Asks the recorder for a descriptor of the runtime's file that stays open across exec, and writes
 * a `path` to preload it by. Returns the descriptor, or a negative number. The caller closes the
 * descriptor, unless exec succeeds; the new program's runtime closes it then.
 */
long environment_borrow_library(char path[ENVIRONMENT_LOAN_SIZE]);

/* Called by the constructor: closes the borrowed descriptor, if the runtime was loaded by one. */
void environment_return_library(void);

/*
 * Takes the runtime out of this process's own LD_PRELOAD. libc starts some programs without passing
 * our wrappers, and such a program might fail to load the runtime, or not know of a seccomp filter.
 * The wrappers put the runtime back for each program that can use it.
 */
void environment_withdraw(void);
bool environment_is_withdrawn(void);
