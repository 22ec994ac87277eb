/* The recorder's other threads. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

/* The thread gets no signals: they are for the main one, which passes them on to the program. */
static inline bool background_start(pthread_t *thread, void *(*function)(void *), void *argument)
{
	sigset_t all, mask;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);

	bool has_started = pthread_create(thread, NULL, function, argument) == 0;

	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	return has_started;
}
