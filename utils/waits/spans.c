/* Finds when each thread was off the CPU, and gives each such stretch the reason of its sync. */
#include <sys/param.h>

#include "utils/trace/switches.h"
#include "utils/waits/syncs.h"

/* Two readings of two clocks disagree by up to this many nanoseconds. */
#define NOISE 3000

/* Goes along one thread. */
struct finder {
	const struct syncs *syncs;
	const struct thread_syncs *of_thread;
	struct thread_waits *waits;
	const struct sync *next; /* the first that has not ended */
	size_t next_tracer;
};

static uint64_t overlap(uint64_t start, uint64_t end, uint64_t other_start, uint64_t other_end)
{
	start = MAX(start, other_start);
	end = MIN(end, other_end);
	return end > start ? end - start : 0;
}

/* The sync that has the most of this stretch, or NULL. */
static const struct sync *find_block(struct finder *finder, uint64_t start, uint64_t end)
{
	const struct sync *best = NULL;
	uint64_t most = 0;

	while (finder->next->type != SYNC_END && finder->next->time <= start)
		finder->next++;
	for (const struct sync *sync = finder->next; sync->type != SYNC_END && sync->began < end;
	     sync++) {
		uint64_t shared = overlap(start, end, sync->began, sync->time);

		if (shared > most) {
			best = sync;
			most = shared;
		}
	}
	return best;
}

static bool is_tracers(struct finder *finder, uint64_t start, uint64_t end, uint64_t off)
{
	const struct stretch *list = finder->of_thread->tracer.items;
	size_t count = finder->of_thread->tracer.count;
	uint64_t shared = 0;

	while (finder->next_tracer < count && list[finder->next_tracer].end <= start)
		finder->next_tracer++;
	for (size_t i = finder->next_tracer; i < count && list[i].start < end; i++)
		shared += overlap(start, end, list[i].start, list[i].end);
	return 2 * shared >= off;
}

static void add(struct finder *finder, struct wait wait, const struct sync *block)
{
	struct thread_waits *waits = finder->waits;
	struct wait *last = waits->list.count ? array_last(&waits->list) : NULL;
	const struct sync *cause = block ? syncs_at(finder->syncs, block->cause) : NULL;

	wait.start = MAX(wait.start, last ? last->end : waits->start);
	wait.end = MIN(wait.end, waits->end);
	if (wait.end <= wait.start || !wait.off)
		return;
	wait.off = MIN(wait.off, wait.end - wait.start);
	wait.sync = block ? syncs_index(finder->syncs, block) : NO_SYNC;
	wait.waker = WAITS_NO_THREAD;
	if (block) {
		wait.reason = block->reason;
		wait.timed_out =
			block->outcome == OUTCOME_TIMED_OUT && block->reason != REASON_SLEEP;
		wait.resource = block->resource;
	}

	/* A waiter may wake and sleep again, as one for the GIL does every few milliseconds. */
	if (last && block && last->sync == wait.sync) {
		wait.start = last->start;
		wait.off += last->off;
		last = --waits->list.count ? last - 1 : NULL;
	}
	wait.woken = wait.end;
	if (cause && cause->thread != block->thread) {
		wait.waker = cause->thread;
		wait.woken = MIN(sync_effect(cause).time, wait.end);
	}
	wait.off_before = last ? last->off_before + last->off : 0;
	*array_add(&waits->list) = wait;
}

static void use_switches(struct finder *finder, const struct thread_switches *switches)
{
	for (size_t i = 0; i < switches->list.count; i += 2) {
		const struct thread_switch *out = &switches->list.items[i];
		uint64_t end = i + 1 < switches->list.count ? out[1].time : finder->waits->end;
		struct wait wait = { .start = out->time,
				     .end = end,
				     .off = end - MIN(end, out->time),
				     .reason = REASON_PREEMPTED };
		const struct sync *block = find_block(finder, wait.start, wait.end);
		bool is_in_wait =
			block && finder->waits->list.count &&
			array_last(&finder->waits->list)->sync == syncs_index(finder->syncs, block);

		if (out->is_blocked)
			wait.reason = is_tracers(finder, wait.start, wait.end, wait.off)
					      ? REASON_TRACER
					      : REASON_UNKNOWN;
		else if (block && !is_in_wait && !sync_is_of_gil(block))
			block = NULL;
		add(finder, wait, block);
	}
}

/* Between two readings of the CPU time. The runtime makes them at the edges of a long wait. */
static void use_interval(struct finder *finder, uint64_t start, uint64_t end, uint64_t off,
			 bool has_slept)
{
	const struct sync *block = has_slept ? find_block(finder, start, end) : NULL;
	uint64_t inside = block ? overlap(start, end, block->began, block->time) : 0;
	struct wait wait = { .start = start,
			     .end = end,
			     .off = off,
			     .reason = REASON_PREEMPTED,
			     .is_spread = true };

	if (block && 2 * inside >= off) {
		wait.start = MAX(start, block->began);
		wait.end = MIN(end, block->time);
		wait.is_spread = false;
		add(finder, wait, block);
		return;
	}
	if (has_slept)
		wait.reason = is_tracers(finder, start, end, off) ? REASON_TRACER : REASON_UNKNOWN;
	add(finder, wait, NULL);
}

static void use_samples(struct finder *finder)
{
	const struct cpu_sample *samples = finder->of_thread->samples.items;
	size_t count = finder->of_thread->samples.count;

	for (size_t i = 1; i < count; i++) {
		uint64_t passed = samples[i].time - samples[i - 1].time;
		uint64_t used = samples[i].used - samples[i - 1].used;

		if (used < passed && passed - used > NOISE)
			use_interval(finder, samples[i - 1].time, samples[i].time, passed - used,
				     samples[i].sleeps != samples[i - 1].sleeps);
	}

	/* No reading follows a wait that the thread ends in. */
	const struct sync *last = finder->of_thread->last - 1;

	if (last->flags & SYNC_IS_UNFINISHED)
		add(finder,
		    (struct wait){ .start = last->began,
				   .end = last->time,
				   .off = last->time - last->began },
		    last);
}

void spans_find(const struct syncs *syncs, struct waits *waits)
{
	struct thread_switches *switches = switches_load(syncs->trace);

	for (size_t i = 0; i < syncs->trace->threads.count; i++) {
		struct finder finder = { syncs, &syncs->threads[i], &waits->threads[i],
					 syncs->threads[i].first, 0 };

		waits->threads[i].has_switches = switches[i].are_whole;
		if (switches[i].are_whole)
			use_switches(&finder, &switches[i]);
		else
			use_samples(&finder);
	}
	switches_free(syncs->trace, switches);
}
