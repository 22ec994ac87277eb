/* What keeps its length in a simulation, and which drops of the GIL are the program's own. */
#include <sys/param.h>

#include "utils/whatif/draft.h"

/* In nanoseconds of CPU time: too little to be work, and too little for another to wake up in. */
#define TRIFLE 150000
#define BLINK 30000

static uint64_t awaited(const struct syncs *syncs, const struct sync *wake)
{
	if (wake->partner != NO_SYNC)
		return syncs_at(syncs, wake->partner)->object;
	return wake->detail == CAUSE_POLL ? 0 : wake->object;
}

/*
 * A wait that times out and is tried again until it succeeds is as long as others make it. A
 * poll after which a task goes on was a timer instead.
 * Returns a flag for each of the thread's syncs.
 */
static bool *find_retries(const struct draft *draft, uint32_t thread)
{
	const struct syncs *syncs = draft->syncs;
	const struct sync *first = syncs->threads[thread].first, *next = NULL;
	const struct sync *last = syncs->threads[thread].last;
	bool *is_retry = memory_zeroed((size_t)(last - first) + 1, sizeof(bool));

	for (const struct sync *wake = last; wake > first; wake--) {
		if (wake->type != SYNC_WAKE)
			continue;

		uint64_t length = wake->time - wake->began;

		is_retry[wake - first] =
			next && wake->outcome == OUTCOME_TIMED_OUT &&
			wake->detail == next->detail &&
			awaited(syncs, wake) == awaited(syncs, next) &&
			draft_cpu(draft, thread, wake->time, next->began) <=
				MAX(length / 4, TRIFLE) &&
			!awaits_ending(&draft->awaits[thread], wake->time, next->began);
		if (is_retry[wake - first] ||
		    ((wake->flags & SYNC_IS_EXPLAINED) &&
		     (length >= SYNC_SLEPT || wake->detail == CAUSE_CHILD)))
			next = wake;
		else if (length >= SYNC_SLEPT)
			next = NULL;
	}
	return is_retry;
}

static bool keeps_length(const struct draft *draft, uint32_t thread, const struct wait *wait,
			 const bool *is_retry)
{
	const struct sync *sync = syncs_at(draft->syncs, wait->sync);

	if (wait->reason == REASON_GIL || wait->reason == REASON_PREEMPTED ||
	    wait->reason == REASON_TRACER)
		return false;
	if (!sync)
		return true;
	if (sync->flags & SYNC_IS_UNFINISHED)
		return thread == draft->waits->last_thread;

	const struct job *job = loops_job_at(draft, (struct moment){ sync->time, thread });

	return !(sync->flags & SYNC_IS_EXPLAINED) &&
	       !is_retry[sync - draft->syncs->threads[thread].first] &&
	       !(job && sync->time < job->begin->time);
}

/*
 * The simulation has its own demands for the GIL, and drops it whenever a thread has to sleep. So
 * the drops that the recorded run made for those reasons are left out.
 */
static bool is_own_drop(const struct draft *draft, const struct sync *drop, const struct sync *take)
{
	uint64_t cpu = draft_cpu(draft, drop->thread, drop->time, take->began);

	if (take == drop + 1 && drop->object && cpu < TRIFLE)
		return false;
	if (take->began == take->time && cpu < BLINK)
		return false;
	for (const struct sync *sync = drop + 1; sync < take; sync++)
		if (!sync_is_wake(sync, CAUSE_LOCK) && !sync_is_wake(sync, CAUSE_QUEUE) &&
		    sync->type != SYNC_ACQUIRE)
			return true;
	return take == drop + 1 || cpu >= TRIFLE;
}

static bool is_shared(const struct draft *draft, const struct sync *sync)
{
	return sync_is_of_gil(sync) && draft->program->locks.items[sync->resource - 1].capacity;
}

static void note_interval(struct draft *draft, const struct sync *drop)
{
	uint64_t *interval = &draft->program->locks.items[drop->resource - 1].interval;
	uint64_t asked = recording_nanoseconds(
		draft->waits->trace->threads.items[drop->thread].recording, drop->object);

	if (asked >= BLINK && (!*interval || asked < *interval))
		*interval = asked;
}

/* Each point names the GIL that is held from then on. Its delays are its points from `next` to
 * `end`. */
static void add_gil(struct draft *draft, uint32_t thread, size_t next, size_t end)
{
	const struct sync *first = draft->syncs->threads[thread].first, *drop = NULL;
	bool has_begun = false;

	for (const struct sync *sync = first; sync->type != SYNC_END; sync++) {
		if (!is_shared(draft, sync))
			continue;
		if (sync->type == SYNC_GIL_DROP) {
			if (!has_begun)
				draft_add(draft, sync_effect(first), RANK_GIL, OP_NONE,
					  sync->resource);
			note_interval(draft, sync);
			has_begun = true;
			drop = sync;
			continue;
		}
		while (drop && next < end && draft->points[thread].items[next].time <= drop->time)
			next++;

		bool has_delay = next < end && draft->points[thread].items[next].time <= sync->time;
		bool is_kept = !drop || has_delay || drop->resource != sync->resource ||
			       is_own_drop(draft, drop, sync);

		if (is_kept && drop)
			draft_add(draft, sync_effect(drop), RANK_GIL, OP_NONE, 0);
		if (is_kept)
			draft_add(draft, sync_effect(sync), RANK_GIL, OP_NONE, sync->resource);
		has_begun = true;
		drop = NULL;
	}
	if (drop)
		draft_add(draft, sync_effect(drop), RANK_GIL, OP_NONE, 0);
}

static uint64_t next_poll(const struct draft *draft, uint32_t thread, const struct wait *wait)
{
	const struct thread_waits *waits = &draft->waits->threads[thread];

	while (wait++ < array_last(&waits->list)) {
		const struct sync *sync = syncs_at(draft->syncs, wait->sync);

		if (sync && sync->detail == CAUSE_POLL)
			return wait->start;
	}
	return waits->end;
}

void delays_add(struct draft *draft, uint32_t thread)
{
	AUTO_FREE bool *is_retry = find_retries(draft, thread);
	size_t first = draft->points[thread].count;

	array_for_each(wait, &draft->waits->threads[thread].list) {
		if (!keeps_length(draft, thread, wait, is_retry))
			continue;

		const struct sync *sync = syncs_at(draft->syncs, wait->sync);
		struct point *point =
			draft_delay(draft, (struct moment){ wait->end, thread }, wait->off);

		/* In a loop whose jobs are not seen, such as uvloop, a poll is for whoever wakes
		 * next. */
		if (sync && sync->detail == CAUSE_POLL) {
			point->wakes_from = wait->end;
			point->wakes_to = next_poll(draft, thread, wait);
		}
	}
	add_gil(draft, thread, first, draft->points[thread].count);
}
