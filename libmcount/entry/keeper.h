/*
 * Starts the Python package's own processes, such as the recorder, so that the program's wait() and
 * SIGCHLD do not see them.
 *
 * A process that has called exec signals its parent when it ends, and so does an orphan. So the
 * command's parent is a keeper: a clone with no exit signal that never calls exec. The command
 * forks and its first process exits. Usually the keeper then ends too, and init adopts the orphan.
 * If the program is init or a subreaper, the keeper adopts the orphan, and stays until the orphan
 * ends.
 *
 * python/xtrace/_keeper.py calls these functions through ctypes.
 */
#pragma once

#include "libmcount/os/sys.h"

#define KEEPER_NAME "xtrace-keeper"

struct keeper;

/* Returns whether the keeper has ended, or there is none. If so, `*handle` is freed and cleared. */
EXPORT int xtrace_keeper_reap_1(struct keeper **handle);

/*
 * Runs a command with `streams` as its three standard descriptors. Each is above 2, or its own
 * number, or -1 for /dev/null. Returns 0 or an errno, which is EXDEV if the program's children
 * would be in another PID namespace. `*handle` is left set if there is a keeper to reap.
 */
EXPORT int xtrace_keeper_start_1(struct keeper **handle, char *const *words,
				 char *const *environment, const int *streams, int stays);

/* A count that goes up in a forked child. The pid may not change, if the namespace is new. */
EXPORT int xtrace_fork_depth_1(void);
