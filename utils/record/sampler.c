#include "utils/record/sampler.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "utils/record/background.h"

/* It rests once no thread has asked for samples in this many: about a second. */
#define SAMPLES_UNASKED 4000

/* In nanoseconds. */
#define TIMER_SLACK 1000
#define SHORT_TURN 100000

/*
 * Replaces the sample, with 0 for none, and counts a miss if the old one was overdue. Threads
 * cannot count misses, since one that sleeps may not check until samples come again.
 */
static void publish(struct sampler *sampler, uint64_t sample)
{
	uint64_t before = atomic_exchange(&sampler->control->sample, sample);
	uint64_t age = before ? header_read_ticks(sampler->header) - before : 0;

	sampler->ticks += age;
	if (age < SAMPLE_OVERDUE * sampler->control->sample_period)
		return;
	if (age > sampler->longest_miss)
		sampler->longest_miss = age;
	sampler->misses++;
}

/* The sleeps vary, so that the samples cannot fall in step with a loop of the program. */
static void publish_for_a_while(struct sampler *sampler, unsigned *seed)
{
	for (unsigned i = 0; i < SAMPLES_UNASKED && !sampler->is_to_stop; i++) {
		long sleep = SAMPLER_PERIOD * 3 / 4 + rand_r(seed) % (SAMPLER_PERIOD / 2);

		publish(sampler, header_read_ticks(sampler->header));
		nanosleep(&(struct timespec){ .tv_nsec = sleep }, NULL);
	}
}

/* From Linux 6.12, a thread that asks for short turns gets a busy core as soon as it wakes. */
static void ask_to_wake_promptly(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime, deadline, period;
	} attributes;

	prctl(PR_SET_TIMERSLACK, TIMER_SLACK);
	if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) == 0) {
		attributes.runtime = SHORT_TURN;
		syscall(SYS_sched_setattr, 0, &attributes, 0);
	}
}

static void *run(void *argument)
{
	struct sampler *sampler = argument;
	struct control *control = sampler->control;
	unsigned seed = 1;

	ask_to_wake_promptly();
	for (;;) {
		bool is_wanted = atomic_exchange(&control->wants_samples, false);

		if (sampler->is_to_stop)
			return NULL;
		if (is_wanted) {
			publish_for_a_while(sampler, &seed);
		} else {
			publish(sampler, 0);
			syscall(SYS_futex, &control->wants_samples, FUTEX_WAIT, false, NULL);
		}
	}
}

void sampler_start(struct sampler *sampler)
{
	sampler->is_running = sampler->control && background_start(&sampler->thread, run, sampler);
}

void sampler_stop(struct sampler *sampler)
{
	if (!sampler->is_running)
		return;
	sampler->is_to_stop = true;
	sampler->control->wants_samples = true;
	syscall(SYS_futex, &sampler->control->wants_samples, FUTEX_WAKE, 1);
	pthread_join(sampler->thread, NULL);
	sampler->is_running = false;
	publish(sampler, 0);
}

static uint64_t nanoseconds(const struct sampler *sampler, uint64_t ticks)
{
	double time = (double)ticks / header_rate(sampler->header);

	return time < 0x1p63 ? (uint64_t)time : INT64_MAX;
}

void sampler_log(struct sampler *sampler, bool always)
{
	struct log_record record = { .type = LOG_SAMPLING };

	if (!sampler->control || (!always && sampler->ticks <= 2 * sampler->logged_ticks &&
				  sampler->misses <= 2 * sampler->logged_misses))
		return;
	sampler->logged_ticks = sampler->ticks;
	sampler->logged_misses = sampler->misses;
	record.numbers[SAMPLING_PERIOD] = SAMPLER_PERIOD;
	record.numbers[SAMPLING_TIME] = nanoseconds(sampler, sampler->logged_ticks);
	record.numbers[SAMPLING_MISSES] = sampler->logged_misses;
	record.numbers[SAMPLING_LONGEST_MISS] = nanoseconds(sampler, sampler->longest_miss);
	header_append(sampler->header, &record);
}
