/*
 * Starts the Python package's own processes, such as the recorder, where the program's wait() and
 * SIGCHLD cannot reach them.
 *
 * A process that calls exec signals its parent when it ends, and so does an orphan. So their parent
 * is a keeper: a clone with no exit signal that never calls exec. The command forks and its first
 * process exits. Usually the keeper then ends too, and the orphan goes to init. But the program may
 * be init itself, or a subreaper. Then the keeper takes the orphan, and stays until that has ended.
 *
 * python/xtrace/_keeper.py calls these through ctypes.
 */
#pragma once

#include "libmcount/os/sys.h"

#define KEEPER_NAME "xtrace-keeper"

struct keeper;

/* Returns whether the keeper has ended, or there is none. If so, `*handle` is freed and cleared. */
EXPORT int xtrace_keeper_reap_1(struct keeper **handle);

/*
 * Runs a command with these three descriptors, as its standard ones. Each is above 2, or its own
 * number, or -1 for /dev/null. Returns 0 or an errno, which is EXDEV if the program's children
 * would be in another PID namespace. `*handle` is left set if there is a keeper to reap.
 */
EXPORT int xtrace_keeper_start_1(struct keeper **handle, char *const *words,
				 char *const *environment, const int *streams, int stays);

/* Differs in a forked child, whose pid in a new namespace may be the same as its parent's. */
EXPORT int xtrace_fork_depth_1(void);
