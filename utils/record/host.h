/* A process that xtrace is to enter: whether that can be done, and where its libc has things. */
#pragma once

#include "utils/record/peer.h"

enum host_function {
	HOST_ERRNO,
	HOST_SYSCALL,
	HOST_MMAP,
	HOST_SNPRINTF,
	HOST_LOCK_STREAMS,
	HOST_UNLOCK_STREAMS,
	HOST_MUTEX_LOCK,
	HOST_MUTEX_UNLOCK,
	HOST_DLOPEN,
	HOST_DLERROR,
	HOST_THREAD_CREATE,
	HOST_THREAD_DETACH,
	HOST_THREAD_SELF,
	HOST_FUNCTIONS
};

struct host {
	struct peer peer;
	uint64_t functions[HOST_FUNCTIONS];
	uint64_t stub;	       /* room for machine_stub, after the end of some library's code */
	uint64_t loader_locks; /* two mutexes: that of dlopen, and that of dl_iterate_phdr */
	uint64_t opened_at;    /* monotonic */
};

/* Changes nothing in the process. Either way, close `host->peer`. */
bool host_open(struct host *host, pid_t pid, struct error *error);

/* Whether some thread is in the loader, or in a function that the loader has called. */
bool host_is_loading(const struct host *host);
