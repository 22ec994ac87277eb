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

/* The path of a process's working directory, or with 0 of this one's. Malloc'd, or NULL. */
char *procfs_working_folder(pid_t number);

/* The inode of a process's PID namespace, or 0 if this user may not know it. */
uint64_t procfs_namespace(pid_t number);

struct procfs_text {
	char text[8192];
};

/* The start of a file such as "status", of a process or a thread. Empty if it cannot be read. */
struct procfs_text procfs_read(pid_t number, const char *file);

/* What follows a key in such a file, to the end of the text, or "". Then the same as a number. */
const char *procfs_field(const struct procfs_text *status, const char *key);
uint64_t procfs_number(const struct procfs_text *status, const char *key);

/* The processes in other PID namespaces, listed when they are first needed. Starts zeroed. */
struct procfs_listing {
	uint64_t own_namespace;
	bool is_made;
	struct intern processes;
};

/* True only if it is certain that no process has this pid in the namespace with this inode. */
bool procfs_is_gone(struct procfs_listing *listing, uint64_t namespace, pid_t pid);
void procfs_listing_free(struct procfs_listing *listing);
