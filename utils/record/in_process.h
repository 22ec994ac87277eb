/* The recorder's side of xtrace.record(), in which a running program (the host) starts it. */
#pragma once

#include <stdbool.h>

#include "utils/format/control.h"
#include "utils/record/command.h"

/*
 * Forks, and continues in a process that is neither the program's child nor in its session. So the
 * program's wait() does not see the recorder, and Ctrl-C does not reach it. Returns the program's
 * pid, or -1 with errno.
 */
int in_process_detach(void);

struct in_process_host {
	int pid;
	int fd; /* a pidfd, or -1 */
};

/* Begins to watch the program, and reads its command line into `command`. */
void in_process_open(struct in_process_host *host, int pid, struct command *command);

/* Writes the recorder's pid and run folder to stdout, then closes the inherited descriptors. */
void in_process_announce(const char *run_folder);

/*
 * Sends stderr to a file in the run folder. The program reads that file once the header's lock is
 * free, so this also keeps the lock until the recorder exits.
 */
void in_process_keep_warnings(const char *run_folder, int header);

/* Whether the program has ended the recording, or has exited. */
bool in_process_has_ended(const struct in_process_host *host, const struct control *control);
