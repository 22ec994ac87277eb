/*
 * Recognises the GIL, which from 3.6 is a flag with two conditions. A thread that wants the GIL
 * waits on `freed`, and signals `taken` once it has it. Releasing the GIL signals `freed`.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct gil {
	const pthread_cond_t *freed;
	const pthread_cond_t *taken;
	uint32_t number;
	uint64_t asked_after; /* the length in ticks of a timed-out wait; under the GIL's mutex */
};

/* Call these when `caller` initialises a condition, and before a condition is destroyed. */
void gil_note_condition(const pthread_cond_t *condition, uintptr_t caller);
void gil_forget_condition(const pthread_cond_t *condition);

/* The GIL that has this condition, or NULL. */
struct gil *gil_of_condition(const pthread_cond_t *condition);
const struct gil *gil_of_mutex(const pthread_mutex_t *mutex);
