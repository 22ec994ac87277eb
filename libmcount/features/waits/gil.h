/*
 * The GIL, from 3.6, is a flag with two conditions. A thread that wants it waits on the first, and
 * signals the second once it has it. One that lets go signals the first.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct gil {
	const pthread_cond_t *freed;
	const pthread_cond_t *taken;
	uint32_t number;
	uint64_t asked_after; /* the ticks of a wait that has timed out; under its mutex */
};

/* A condition has been initialised from this address, or is about to be destroyed. */
void gil_note_condition(const pthread_cond_t *condition, uintptr_t caller);
void gil_forget_condition(const pthread_cond_t *condition);

/* The GIL that has this condition, or NULL. */
struct gil *gil_of_condition(const pthread_cond_t *condition);
const struct gil *gil_of_mutex(const pthread_mutex_t *mutex);
