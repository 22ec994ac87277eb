/*
 * A thread that looks at a flag between short sleeps has no sync with the one that sets it. But its
 * loop ends just after that one has woken, stopped or ended. If such turns are rare, that is taken
 * to be no accident.
 *
 * A thread that looks at a child between sleeps, as subprocess does when it is given a timeout,
 * needs no such guess: its last look names the child.
 */
#include <sys/param.h>

#include "utils/format/search.h"
#include "utils/waits/syncs.h"

/* In nanoseconds: the longest sleep of a poll, and the shortest wait that makes a turn. */
#define LONGEST_NAP 110000000
#define SHORTEST_PAUSE 1000000

#define LEAST_NAPS 5
#define NAPS_PER_TURN 5

struct turn {
	uint32_t process;
	const struct sync *sync;
};

typedef ARRAY(struct turn) turn_array;

static int compare_turns(const void *left, const void *right)
{
	const struct turn *a = left, *b = right;

	return a->process != b->process ? ORDER(a->process, b->process)
					: ORDER(a->sync->time, b->sync->time);
}

static uint32_t process_of(const struct syncs *syncs, const struct sync *sync)
{
	return syncs->trace->threads.items[sync->thread].identity.process;
}

/* Threads that merely sleep side by side end together too. */
static turn_array find_turns(const struct syncs *syncs)
{
	turn_array turns = { 0 };
	bool has_slept = false;

	array_for_each(sync, &syncs->list) {
		bool is_pause =
			sync->type == SYNC_WAKE && sync->time - sync->began >= SHORTEST_PAUSE;

		if (is_pause && sync->detail != CAUSE_SLEEP && sync->outcome != OUTCOME_TIMED_OUT) {
			if (!has_slept)
				*array_add(&turns) =
					(struct turn){ process_of(syncs, sync), sync - 1 };
			if (sync->flags & SYNC_IS_EXPLAINED)
				*array_add(&turns) = (struct turn){ process_of(syncs, sync), sync };
		} else if (sync->type == SYNC_END && !has_slept) {
			*array_add(&turns) = (struct turn){ process_of(syncs, sync), sync };
		}
		if (is_pause || sync->type == SYNC_BEGIN)
			has_slept = sync_is_wake(sync, CAUSE_SLEEP);
	}
	array_sort(&turns, compare_turns);
	return turns;
}

/* How many come before a sync. */
static size_t count_before(const struct syncs *syncs, const turn_array *turns,
			   const struct sync *sync)
{
	const struct turn key = { process_of(syncs, sync), sync };

	return search_first(i, 0, turns->count, compare_turns(&turns->items[i], &key) >= 0);
}

static void explain_loop(struct syncs *syncs, const turn_array *turns, struct sync *first,
			 struct sync *last, size_t naps)
{
	const struct sync *look = last[1].type == SYNC_GIL_TAKE ? last + 1 : last;
	size_t from = count_before(syncs, turns, first), to = count_before(syncs, turns, look);
	const struct sync *turn = from < to ? turns->items[to - 1].sync : NULL;

	if (!turn || turn->thread == last->thread || turn->time < last->began ||
	    (to - from) * NAPS_PER_TURN > naps)
		return;
	for (struct sync *sync = first; sync <= last; sync++)
		if (sync_is_wake(sync, CAUSE_SLEEP))
			sync->flags |= SYNC_IS_EXPLAINED;
	syncs_explain(syncs, last, turn);
	*array_add(&syncs->links) = (struct link){ sync_effect(turn), sync_effect(look),
						   (last->time - last->began) / 2, LINK_DELAY };
}

static bool is_nap(const struct sync *sync)
{
	return sync_is_wake(sync, CAUSE_SLEEP) && sync->time - sync->began <= LONGEST_NAP &&
	       !(sync->flags & SYNC_AWAITS_CHILD) && sync_before(sync)->type != SYNC_ACQUIRE;
}

/* Whether a poll may do this between its naps. */
static bool is_look(const struct sync *sync)
{
	return sync_is_of_gil(sync) || sync->type == SYNC_YIELD || (sync->flags & SYNC_WAS_HELD) ||
	       ((sync->type == SYNC_ACQUIRE || sync->type == SYNC_RELEASE) &&
		sync->partner != NO_SYNC);
}

/* The sleep before a look at a child, or NULL if the thread last waited for something else. */
static struct sync *sleep_before(struct sync *look)
{
	for (struct sync *sync = look - 1; sync->type != SYNC_BEGIN; sync--) {
		if (sync_is_wake(sync, CAUSE_SLEEP))
			return sync;
		if (sync->type == SYNC_START_PROCESS ||
		    (sync_is_wake(sync, CAUSE_CHILD) && sync->outcome != OUTCOME_TIMED_OUT))
			break;
	}
	return NULL;
}

/* The look that found the child still running before a sleep, or NULL. */
static struct sync *look_before(struct sync *sleep)
{
	for (struct sync *sync = sleep - 1; sync->type != SYNC_BEGIN; sync--) {
		if (sync_is_wake(sync, CAUSE_CHILD))
			return sync->outcome == OUTCOME_TIMED_OUT ? sync : NULL;
		if (sync->type == SYNC_START_PROCESS || sync_is_wake(sync, CAUSE_SLEEP))
			break;
	}
	return NULL;
}

/*
 * `found` is a wait that reaped a child at once, in a loop that sleeps and looks again. In a
 * prediction, the loop is taken to notice the child's end after the same delay as in the recording.
 */
static void explain_child_loop(struct syncs *syncs, struct sync *found)
{
	const struct sync *end = syncs_at(syncs, found->cause);
	struct sync *last = sleep_before(found), *look = last ? look_before(last) : NULL;

	if (!look)
		return;

	struct sync *earlier = sleep_before(look);
	uint64_t length = last->time - last->began;

	/* One long sleep is no loop, and would last as long with a quicker child. */
	if (length > LONGEST_NAP && !(earlier && look_before(earlier)))
		return;
	for (struct sync *sleep = last; sleep && (look = look_before(sleep));
	     sleep = sleep_before(look))
		sleep->flags |= SYNC_IS_EXPLAINED | SYNC_AWAITS_CHILD;
	if (end->time > last->time)
		return;
	syncs_explain(syncs, last, end);
	*array_add(&syncs->links) =
		(struct link){ sync_effect(end), sync_effect(last),
			       MIN(last->time - end->time, 2 * length), LINK_DELAY };
}

static void guess_flag_loops(struct syncs *syncs)
{
	AUTO_FREE turn_array turns = find_turns(syncs);
	struct sync *first = NULL, *last = NULL;
	uint64_t gil_waits = 0; /* since the last nap */
	size_t naps = 0;

	array_for_each(sync, &syncs->list) {
		gil_waits += sync_is_of_gil(sync) ? sync->time - sync->began : 0;
		if (is_look(sync))
			continue;

		/* Work between the sleeps makes them something else. */
		bool goes_on =
			last && is_nap(sync) &&
			sync->began - last->time <= gil_waits + (last->time - last->began) / 2;

		if (last && !goes_on) {
			if (naps >= LEAST_NAPS)
				explain_loop(syncs, &turns, first, last, naps);
			last = NULL;
		}
		if (!is_nap(sync))
			continue;
		first = last ? first : sync;
		naps = last ? naps + 1 : 1;
		last = sync;
		gil_waits = 0;
	}
}

void polling_link(struct syncs *syncs)
{
	array_for_each(sync, &syncs->list)
		if (sync_is_wake(sync, CAUSE_CHILD) && sync->outcome == OUTCOME_DONE &&
		    sync->cause != NO_SYNC && syncs_at(syncs, sync->cause)->time <= sync->began)
			explain_child_loop(syncs, sync);
	guess_flag_loops(syncs);
}
