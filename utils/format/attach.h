/*
 * How xtrace record -p asks the runtime in another process to begin a recording. Both sides are of
 * one build, which xtrace checks first, so none of this has to stay as it is.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "utils/format/broker.h"
#include "utils/format/log.h"

/* enum attach_answer ATTACH_ENTRY(const struct attach_request *), for a borrowed thread. */
#define ATTACH_ENTRY xtrace_attach_1

/* A struct attach_status, which xtrace watches. */
#define ATTACH_STATUS xtrace_attach_status_1

/* What the borrowed thread was doing. */
struct attach_scene {
	struct broker_thread
		thread;	 /* without its id. A blocked one has the pc of its system call. */
	bool is_blocked; /* in a system call */
	bool is_alone;	 /* the process has no other thread */
};

struct attach_request {
	struct attach_scene scene;
	uint64_t token;		 /* not 0, and new for each recording */
	bool awaits_interpreter; /* a Python that is loaded but not running may be about to start */
	struct broker_key key;
	char folder[PATH_MAX]; /* the run folder */
};

enum attach_answer {
	ATTACH_LATER, /* this is a bad moment, so ask again */
	ATTACH_WANTS_MAIN_THREAD,
	ATTACH_QUEUED, /* the interpreter will begin it soon, unless the thread blocks first */
	ATTACH_TAKEN,  /* the outcome is in the status, or will be */
};

/* The problem of a process that can open the control file neither way. */
#define ATTACH_OUT_OF_REACH "it can reach neither the data directory nor xtrace's socket"

struct attach_status {
	_Atomic uint64_t finished; /* a request's token, stored after `problem` */
	_Atomic int32_t worker;	   /* the pid of the process that is beginning one, or 0 */
	_Atomic uint32_t slices;   /* counts those that are done, but for a request's last */
	char problem[256];	   /* empty if the recording has begun */

	/* The variables that lead to the records with which the process has given out ids. */
	struct log_memo *const *memos[2];
};
