/*
 * The recorder's side of utils/format/broker.h: a thread that opens files, and runs xtrace-helper,
 * for traced processes that cannot. It shares nothing with the rest of the recorder.
 */
#pragma once

#include <pthread.h>

#include "utils/format/broker.h"
#include "utils/record/install.h"

struct broker {
	struct broker_key key;
	const struct install *install;
	int socket; /* -1 where a sandbox allows none; processes then have only the paths */
	int folder;
	const char *run_name;
	pid_t network; /* a process that is in the socket's namespace */
	_Atomic(struct ready_answer *) answers;
	bool is_serving;
	pthread_t thread;
};

/*
 * Makes the key and the socket. Requests wait there until broker_start(). Unless `pid` is 0, the
 * socket is in that process's network namespace, if that is allowed.
 */
void broker_open(struct broker *broker, const char *run_folder, const struct install *install,
		 pid_t pid);

bool broker_is_in_network_of(const struct broker *broker, pid_t pid);

/*
 * Runs the helper on `file` now, and keeps the answer for whoever asks the same. The other strings
 * are as in struct broker_helper_request. One other thread may call this.
 */
void broker_prepare(struct broker *broker, const char *file, const char *command, const char *path,
		    const char *roles);

/* Call this after the program has been forked, so that it does not come from a threaded process. */
void broker_start(struct broker *broker);

void broker_close(struct broker *broker);
