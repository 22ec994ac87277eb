/* Asking /proc about processes, whichever PID namespace it was mounted for. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "utils/base/intern.h"

/* The number under which /proc has the process that this one knows as `pid`. */
pid_t procfs_pid(pid_t pid);

/* Takes such a number. */
bool procfs_is_stopped(pid_t number);

/* The processes in other PID namespaces, listed when they are first needed. Starts zeroed. */
struct procfs_listing {
	uint64_t own_namespace;
	bool is_made;
	struct intern processes;
};

/* True only if it is certain that no process has this pid in the namespace with this inode. */
bool procfs_is_gone(struct procfs_listing *listing, uint64_t namespace, pid_t pid);
void procfs_listing_free(struct procfs_listing *listing);
