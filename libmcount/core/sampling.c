#include "libmcount/core/sampling.h"

#include <linux/futex.h>
#include <sys/param.h>

#include "libmcount/core/runtime.h"
#include "libmcount/core/thread.h"

/* In periods: a function that takes this long is checked at each of its next events. */
#define LONG_INTERVAL 3

#define MAX_UNCHECKED_EVENTS 512u
#define DOUBTS_AT_FIRST 8

/* Samples are worth their noise from this many events in a period, judged over so many events. */
#define DENSE 64
#define MIN_JUDGED_EVENTS 4096

uint8_t sampling_doubts[SAMPLING_DOUBTS];

void sampling_meet(uint32_t function)
{
	if (recording.control->sample_period && *sampling_doubt(function) < DOUBTS_AT_FIRST)
		*sampling_doubt(function) = DOUBTS_AT_FIRST;
}

static bool is_usable(const struct thread *thread, uint64_t sample, uint64_t real)
{
	return sample && real >> 32 == thread->epoch && sample >> 32 <= thread->epoch &&
	       (int64_t)(real - sample) <
		       (int64_t)(SAMPLE_OVERDUE * recording.control->sample_period);
}

/* As many as should take half a period, at the rate since the last check. */
static uint32_t unchecked_events(const struct sampled_clock *clock, uint32_t head, uint64_t real)
{
	uint64_t events = (head - clock->checked_head) * recording.control->sample_period / 2;
	uint64_t elapsed = real - clock->checked_at + 1;

	return events >= MAX_UNCHECKED_EVENTS * elapsed ? MAX_UNCHECKED_EVENTS
							: (uint32_t)(events / elapsed) + 1;
}

bool sampling_check(struct thread *thread, uint64_t state)
{
	struct sampled_clock *clock = &thread->sampled;
	uint64_t sample = recording.control->sample, real = runtime_clock(), before = clock->now;
	uint32_t head = (uint32_t)(state >> 32);
	uint32_t events = MIN(unchecked_events(clock, head, real), thread->room_end - head);
	struct frame *top = thread_top(thread, state);
	uint8_t *doubt = sampling_doubt(top->function);

	if (!before || !is_usable(thread, sample, real) ||
	    !arch_commit_pair(thread->section, &thread->state, state, state, &thread->limit,
			      thread_limit_at(head + events), clock, clock->process_key + sample,
			      MAX(sample, before)))
		return false;
	clock->checked_at = real;
	clock->checked_head = head;
	if (clock->now - before >= LONG_INTERVAL * recording.control->sample_period)
		*doubt = UINT8_MAX;
	else if (*doubt)
		--*doubt;
	if (*doubt)
		top->selection |= SELECTION_ATTEND;
	return true;
}

static void leave(struct thread *thread, uint64_t real)
{
	if (real - thread->sampled.now >= LONG_INTERVAL * recording.control->sample_period)
		*sampling_doubt(thread_top(thread, thread->state)->function) = UINT8_MAX;
	thread_renew_key(thread);
}

static void ask_for_samples(void)
{
	struct control *control = recording.control;

	if (!control->wants_samples && !atomic_exchange(&control->wants_samples, true) &&
	    !control->sample)
		sys(futex, &control->wants_samples, FUTEX_WAKE, 1);
}

void sampling_review(struct thread *thread)
{
	struct sampled_clock *clock = &thread->sampled;
	uint64_t period = recording.control->sample_period;
	uint64_t sample = recording.control->sample, real = period ? runtime_clock() : 0;
	uint32_t head = (uint32_t)(thread->state >> 32), events = head - clock->checked_head;

	if (clock->now && !is_usable(thread, sample, real)) {
		leave(thread, real);
	} else if (clock->now) {
		ask_for_samples();
	} else if (period && events >= MIN_JUDGED_EVENTS && !thread->stopped) {
		bool is_dense = real - clock->checked_at < events * period / DENSE;

		clock->checked_at = real;
		clock->checked_head = head;
		if (is_dense)
			ask_for_samples();
		if (is_dense && is_usable(thread, sample, real)) {
			thread->key = THREAD_CLOSED;
			clock->now = real;
		}
	}
}
