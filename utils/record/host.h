/* Recording a program that is running already, and has started the recorder from inside. */
#pragma once

#include <stdbool.h>

#include "utils/format/control.h"
#include "utils/record/command.h"

/*
 * Goes on in a process that is not the program's child, nor in its session, so that its wait()
 * and its Ctrl-C stay its own. Returns the program's pid, or -1 with errno.
 */
int host_detach(void);

struct host {
	int pid;
	int fd; /* a pidfd, or -1 */
};

/* Fills in the program's own command line. */
void host_open(struct host *host, int pid, struct command *command);

/* Gives the program this pid and the run folder on stdout, and lets go of all its descriptors. */
void host_announce(const char *run_folder);

/* Whether it has ended the recording, or has itself ended. */
bool host_has_ended(const struct host *host, const struct control *control);
