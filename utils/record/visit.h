/*
 * Borrows a thread of another process for one call, at a point where libc can be entered. The
 * thread finishes the call and goes on by itself if xtrace dies at any moment in between.
 */
#pragma once

#include "utils/format/attach.h"
#include "utils/record/host.h"

/* How long xtrace waits for a safe point, and then for the interpreter, in nanoseconds. */
#define VISIT_PATIENCE ((uint64_t)10000000000)

struct visit {
	uint64_t function;
	uint64_t arguments[6];

	/* If set, this goes on the thread's stack as the first argument, with its scene filled in.
	 */
	struct attach_request *request;

	/*
	 * If set, and the process has other threads, the function runs in a new thread instead,
	 * with this argument. Its pthread_t is stored at `thread_place`.
	 */
	uint64_t thread_argument;
	uint64_t thread_place;

	bool wants_main_thread;

	uint64_t result; /* the function's, or pthread_create's */
	bool made_thread;
};

bool visit_make(struct host *host, struct visit *visit, struct error *error);

/* For a step that has failed because the process has ended or run exec. Always returns false. */
bool visit_report_gone(const struct host *host, struct error *error);
