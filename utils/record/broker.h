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
	bool is_serving;
	pthread_t thread;
};

/* Makes the key and the socket. Requests wait there until broker_start(). */
void broker_open(struct broker *broker, const char *run_folder, const struct install *install);

/* Call this after the program has been forked, so that it does not come from a threaded process. */
void broker_start(struct broker *broker);

void broker_close(struct broker *broker);
