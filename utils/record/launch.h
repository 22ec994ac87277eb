/* Starting the program, and standing in for it towards whoever started xtrace. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "utils/record/command.h"

struct launch {
	const struct command *command;
	const char *runtime;
	const char *run_folder;
	const char *key;	    /* the broker's */
	_Atomic uint32_t *doorbell; /* rung when the program ends */
	pid_t pid;

	/* Called when there is a process, which has yet to run the program. */
	void (*on_fork)(void *context, pid_t pid);
	void *context;
};

/*
 * Returns 0, or the exit status for the error. The program starts with the signal dispositions that
 * xtrace had. From then on, signals that other processes send to xtrace are passed on to it.
 */
int launch_start(struct launch *launch, struct error *error);

/* Lets go of the descriptors that are the program's, so that a pipe closes when it closes it. */
void launch_step_aside(bool keep_stdout);

/*
 * Whether the program has ended. If so, gives its wait status. While it is stopped, so is this.
 * Any other child that has ended is reaped.
 */
bool launch_has_ended(const struct launch *launch, int *status);

/* Dies of the signal that killed the program, without a core, or else returns its exit status. */
int launch_end_like(int status);

/* Closes the descriptors above 2 that this process was started with. */
void launch_close_inherited(void);
