/*
 * A thread's side of --clock sampled. While its events are dense, it stamps them with the sample
 * that the recorder publishes, and reads the real clock only to check that samples still come.
 *
 * It checks when the sample changes, every so many events, and inside functions that have been seen
 * to take long. A check does not change an event's time: to mix readings with samples would move
 * time towards the calls that read. If a sample is overdue, the thread goes back to the real clock.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "utils/format/event.h"

struct thread;

struct sampled_clock {
	/* These two change together. */
	uint64_t key; /* process_key plus the sample, or THREAD_CLOSED */
	uint64_t now; /* the time for events, or 0 while the thread reads the real clock */

	uint64_t process_key;
	uint64_t checked_at; /* the real clock at the last check, and the ring's head then */
	uint32_t checked_head;
};

#define SAMPLING_DOUBTS 4096

/* For how many more of a function's events to check. Functions share entries. */
extern uint8_t sampling_doubts[SAMPLING_DOUBTS] __attribute__((visibility("hidden")));

static inline uint8_t *sampling_doubt(uint32_t function)
{
	return &sampling_doubts[event_operand(function) % SAMPLING_DOUBTS];
}

/* Nothing is known yet of how long this function takes. */
void sampling_meet(uint32_t function);

/*
 * Brings the thread's time up to date, and opens the hot path for some more events. False if the
 * state has changed, or sampling_review() is due. Safe in signal handlers.
 */
bool sampling_check(struct thread *thread, uint64_t state);

/* Goes over to samples, or back to the real clock, as is due. For use inside runtime_call(). */
void sampling_review(struct thread *thread);
