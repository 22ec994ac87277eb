/*
 * Conditions and barriers. A thread that came late found its condition true and did not wait, but
 * it would if it were faster. So if anyone waits under a lock, each section on it needs one more of
 * the notifications that others have made there, if there are any more.
 */
#include "utils/waits/syncs.h"

/* A condition, barrier or read-write lock. */
struct signalled {
	const struct sync *latest;
	sync_array arrivals;
	const struct sync *opened; /* the first to leave, last time */
};

struct conditions {
	struct syncs *syncs;
	struct waits *waits;
	sync_array *releases; /* by resource: those that notify; of a queue, those with no item */
	MAP(size_t) seen;     /* by resource and thread: how many of those releases it has had */
	bool *woken;	      /* by thread: it has just waited for a condition */
	MAP(struct signalled) signalled;
};

static struct signalled *signalled_of(struct conditions *conditions, const struct sync *sync)
{
	return syncs_slot(conditions->syncs, &conditions->signalled, sync, sync->object);
}

static void link_each(struct syncs *syncs, struct sync *const *from, size_t count,
		      const struct sync *to, enum link_kind kind)
{
	for (size_t i = 0; i < count; i++)
		if (from[i]->thread != to->thread)
			syncs_link(syncs, from[i], to, kind);
}

static void take_section(struct conditions *conditions, const struct sync *acquire, bool has_waited)
{
	const struct resource *resource = sync_resource(conditions->waits, acquire);
	sync_array *releases = &conditions->releases[acquire->resource - 1];
	struct syncs *syncs = conditions->syncs;

	/* Only Queue.join() waits and then does nothing. It needs every task_done(). */
	if (resource->is_queue) {
		if (has_waited && !(acquire->flags & (SYNC_HAS_ITEM | SYNC_WAITS))) {
			link_each(syncs, releases->items, releases->count, acquire, LINK_WAKE);
			releases->count = 0;
		}
		return;
	}
	const struct sync *before = sync_before(acquire);

	if (sync_is_wake(before, CAUSE_LOCK))
		before = sync_before(before);
	if (releases->count && before->type == SYNC_EXPECT && !(acquire->flags & SYNC_WAITS))
		link_each(syncs, array_last(releases), 1, acquire, LINK_WAKE);
	if (!releases->count || !resource->is_waited_on)
		return;

	const uint32_t key[] = { acquire->resource, acquire->thread };
	size_t *seen = map_at(&conditions->seen, key, sizeof(key));

	if (has_waited)
		*seen = releases->count;
	if (has_waited || (acquire->flags & SYNC_WAITS))
		return;
	while (*seen < releases->count && releases->items[*seen]->thread == acquire->thread)
		++*seen;
	if (*seen < releases->count)
		syncs_link(syncs, releases->items[(*seen)++], acquire, LINK_WAKE);
}

/* Whether the acquire that a Python condition's waiter goes on with is of a queue's lock. */
static bool is_for_queue(const struct conditions *conditions, const struct sync *signal)
{
	const struct sync *next = sync_after(signal);

	if (sync_is_wake(next, CAUSE_LOCK))
		next = sync_after(next);
	return next->type == SYNC_ACQUIRE && next->resource &&
	       sync_resource(conditions->waits, next)->is_queue;
}

static void take_acquire(struct conditions *conditions, const struct sync *acquire)
{
	struct syncs *syncs = conditions->syncs;
	bool has_waited = conditions->woken[acquire->thread];

	conditions->woken[acquire->thread] =
		(acquire->flags & SYNC_IS_SIGNAL) && acquire->cause != NO_SYNC;
	if (!conditions->woken[acquire->thread] || !is_for_queue(conditions, acquire))
		syncs_link(syncs, syncs_at(syncs, acquire->cause), acquire, LINK_WAKE);
	if (acquire->partner != NO_SYNC)
		take_section(conditions, acquire, has_waited);
}

static void take_release(struct conditions *conditions, struct sync *release)
{
	const struct sync *acquire = syncs_at(conditions->syncs, release->partner);
	bool is_queue = sync_resource(conditions->waits, release)->is_queue;

	if (is_queue ? !(acquire->flags & (SYNC_HAS_ITEM | SYNC_WAITS))
		     : (acquire->flags & SYNC_NOTIFIES) != 0)
		*array_add(&conditions->releases[release->resource - 1]) = release;
}

/* The first to leave a barrier needs all who came. The others need it. */
static void take_barrier(struct conditions *conditions, struct sync *sync)
{
	struct signalled *barrier = signalled_of(conditions, sync);
	struct syncs *syncs = conditions->syncs;
	const struct sync *own = sync_before(sync);

	sync->reason = REASON_CONDITION;
	if (sync->type == SYNC_WAKE && barrier->opened && barrier->opened->time > own->time) {
		syncs_link(syncs, barrier->opened, sync, LINK_WAKE);
		syncs_explain(syncs, sync, syncs_at(syncs, barrier->opened->cause));
		return;
	}
	link_each(syncs, barrier->arrivals.items, barrier->arrivals.count, sync, LINK_ITEM);
	syncs_explain(syncs, sync, barrier->latest);
	barrier->arrivals.count = 0;
	barrier->opened = sync;
}

static void take_wake(struct conditions *conditions, struct sync *wake)
{
	struct syncs *syncs = conditions->syncs;
	const struct sync *signal = signalled_of(conditions, wake)->latest,
			  *before = sync_before(wake);

	wake->reason = wake->detail == CAUSE_CONDITION ? REASON_CONDITION : REASON_LOCK;
	if (wake->detail == CAUSE_CONDITION && before->type == SYNC_RELEASE && before->resource)
		sync_resource(conditions->waits, before)->is_waited_on = true;
	if (wake->outcome != OUTCOME_DONE || !signal || signal->time < before->time)
		return;
	syncs_explain(syncs, wake, signal);
	syncs_link(syncs, signal, wake, LINK_WAKE);
	conditions->woken[wake->thread] = wake->detail == CAUSE_CONDITION;
}

/* From 3.13, Thread.join() waits for an event of the interpreter's own, and then joins. */
static void take_join(struct syncs *syncs, const struct sync *join)
{
	struct sync *before = sync_before(join);

	for (int i = 0; i < 2 && before->type != SYNC_WAKE; i++)
		before = sync_before(before);
	if (sync_is_wake(before, CAUSE_LOCK) && before->cause != NO_SYNC &&
	    !(before->flags & SYNC_WAS_HELD) && join->cause != NO_SYNC &&
	    syncs_at(syncs, before->cause)->thread == syncs_at(syncs, join->cause)->thread &&
	    before->reason == REASON_LOCK)
		before->reason = REASON_THREAD;
}

static void take_sync(struct conditions *conditions, struct sync *sync)
{
	if (sync->type == SYNC_ACQUIRE && sync->resource) {
		take_acquire(conditions, sync);
	} else if (sync->type == SYNC_RELEASE && sync->partner != NO_SYNC) {
		take_release(conditions, sync);
	} else if (sync->type == SYNC_SIGNAL) {
		struct signalled *signalled = signalled_of(conditions, sync);

		signalled->latest = sync;
		*array_add(&signalled->arrivals) = sync;
	} else if (sync->type == SYNC_GATHER || sync_is_wake(sync, CAUSE_BARRIER)) {
		take_barrier(conditions, sync);
	} else if (sync_is_wake(sync, CAUSE_CONDITION) || sync_is_wake(sync, CAUSE_SHARED_LOCK)) {
		take_wake(conditions, sync);
	} else if (sync_is_wake(sync, CAUSE_JOIN)) {
		take_join(conditions->syncs, sync);
	}
}

void conditions_link(struct syncs *syncs, struct waits *waits)
{
	struct conditions conditions = {
		.syncs = syncs,
		.waits = waits,
		.releases = memory_zeroed(waits->resources.count, sizeof(sync_array)),
		.woken = memory_zeroed(syncs->trace->threads.count, sizeof(bool)),
	};

	syncs_for_each(sync, syncs)
		take_sync(&conditions, sync);
	for (size_t i = 0; i < waits->resources.count; i++)
		free(conditions.releases[i].items);
	array_for_each(signalled, &conditions.signalled)
		free(signalled->arrivals.items);
	map_free(&conditions.signalled);
	free(conditions.releases);
	map_free(&conditions.seen);
	free(conditions.woken);
}
