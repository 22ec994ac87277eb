/*
 * Recognises the GIL, which from 3.6 is a flag with two conditions. A thread that wants the GIL
 * waits on `freed`, and signals `taken` once it has it. Releasing the GIL signals `freed`.
 */
#pragma once

#include <pthread.h>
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

/*
 * Finds the GIL of an interpreter that is running already, by releasing it and taking it back. That
 * signals its two conditions, which the wrapper passes to gil_note_signal().
 */
void gil_find(void);
void gil_note_signal(const pthread_cond_t *condition, uintptr_t caller);

/* The GIL that has this condition, or NULL. */
struct gil *gil_of_condition(const pthread_cond_t *condition);
const struct gil *gil_of_mutex(const pthread_mutex_t *mutex);
