/*
 * Locks and semaphores. An acquire that its own thread releases begins a section, and the order of
 * sections is free. Any other release is a signal, which the acquire that uses it had to wait for.
 * Python builds its conditions from locks that a thread takes twice, for another to release.
 */
#include "utils/waits/syncs.h"

/* A semaphore that admits more at once is only counting. */
#define MAX_HOLDERS 1024u

struct lock {
	uint32_t capacity;
	uint32_t resource;
	sync_array holders;  /* their acquires */
	sync_array releases; /* from `used` on, those that no acquire has used */
	size_t used;
	uint32_t depth; /* of a reentrant one, beyond the first */
	bool is_reentrant;
	bool is_signalling; /* its holder has waited for it */
	const struct sync *released;
};

struct holder {
	sync_array open; /* acquires; those that are closed go when they are on top */
	const struct sync *released;
	bool has_notified;
};

struct locks {
	struct syncs *syncs;
	struct waits *waits;
	MAP(struct lock) list;
	struct holder *threads;
};

static struct lock *lock_of(struct locks *locks, const struct sync *sync)
{
	struct lock *lock = syncs_slot(locks->syncs, &locks->list, sync, sync->object);

	if (!lock->resource) {
		*array_add(&locks->waits->resources) = (struct resource){ .capacity = 1 };
		lock->resource = (uint32_t)locks->waits->resources.count;
		lock->capacity = 1;
	}
	return lock;
}

static struct sync **place_of_thread(const struct lock *lock, uint32_t thread)
{
	array_for_each(holder, &lock->holders)
		if ((*holder)->thread == thread)
			return holder;
	return NULL;
}

static struct sync *remove_holder(struct lock *lock, struct sync **place)
{
	struct sync *acquire = *place;

	memmove(place, place + 1,
		(size_t)(array_last(&lock->holders) - place) * array_item_size(&lock->holders));
	lock->holders.count--;
	acquire->flags |= SYNC_IS_CLOSED;
	return acquire;
}

/* The innermost section that the thread is in, or NULL. */
static struct sync *innermost(const struct locks *locks, uint32_t thread)
{
	for (sync_array *open = &locks->threads[thread].open; open->count; open->count--)
		if (!((*array_last(open))->flags & (SYNC_IS_CLOSED | SYNC_IS_SIGNAL)))
			return *array_last(open);
	return NULL;
}

/* Whether this is the release of the lock that a thread holds for its whole life. */
static bool ends_life(const struct locks *locks, const struct sync *release)
{
	return release->partner != NO_SYNC &&
	       (syncs_at(locks->syncs, release->partner)->flags & SYNC_LASTS_FOR_LIFE);
}

static void take_acquire(struct locks *locks, struct sync *acquire)
{
	struct lock *lock = lock_of(locks, acquire);
	uint32_t left = acquire->detail & ~SYNC_REENTRANT;
	const struct sync *cause = NULL;

	lock->is_reentrant = acquire->detail & SYNC_REENTRANT;
	if (lock->is_reentrant && place_of_thread(lock, acquire->thread)) {
		lock->depth++;
		return;
	}
	lock->depth = 0;
	acquire->resource = lock->resource;
	if (left >= lock->capacity)
		lock->capacity = sync_resource(locks->waits, acquire)->capacity = left + 1;
	while (lock->releases.count - lock->used > left)
		cause = lock->releases.items[lock->used++];
	if (lock->used == lock->releases.count)
		lock->used = lock->releases.count = 0;

	/* A lock that was freed while it was held leaves its address to another. */
	if (lock->holders.count >= lock->capacity || lock->holders.count == MAX_HOLDERS)
		remove_holder(lock, lock->holders.items);
	*array_add(&lock->holders) = acquire;
	if (cause && cause->partner == NO_SYNC && cause->thread != acquire->thread) {
		acquire->cause = syncs_index(locks->syncs, cause);
		if (lock->is_signalling || (cause->flags & SYNC_IS_SIGNAL))
			acquire->flags |= SYNC_IS_SIGNAL;
	}
	if (cause && ends_life(locks, cause))
		acquire->cause = syncs_index(locks->syncs, cause);
	lock->is_signalling = false;
	innermost(locks, acquire->thread);
	*array_add(&locks->threads[acquire->thread].open) = acquire;
}

static void take_release(struct locks *locks, struct sync *release)
{
	struct lock *lock = lock_of(locks, release);
	struct sync **own = place_of_thread(lock, release->thread);

	if (lock->is_reentrant && (!own || (lock->depth && !(release->detail & SYNC_REENTRANT)))) {
		lock->depth -= own != NULL;
		return;
	}
	release->resource = lock->resource;
	if (!own && lock->holders.count) {
		remove_holder(lock, lock->holders.items)->flags |= SYNC_IS_SIGNAL;
		release->flags |= lock->capacity == 1 ? SYNC_IS_SIGNAL : 0;
	} else if (own) {
		struct sync *acquire = remove_holder(lock, own);

		/* Python releases such a lock as it frees it. */
		if (acquire->flags & SYNC_IS_SIGNAL) {
			lock->is_signalling = false;
			return;
		}
		acquire->partner = syncs_index(locks->syncs, release);
		release->partner = syncs_index(locks->syncs, acquire);
		locks->threads[release->thread].released = release;
	}
	lock->released = release;
	*array_add(&lock->releases) = release;
}

static bool is_python_before(const struct process *process, unsigned minor)
{
	return process && process->python &&
	       (process->python[0] == '2' ||
		(strlen(process->python) > 2 && strtoul(process->python + 2, NULL, 10) < minor));
}

/* The thread's own earlier acquire, if it is taking a lock twice. */
static struct sync *find_first_take(const struct locks *locks, const struct sync *wake)
{
	const struct sync *released = locks->threads[wake->thread].released;
	struct sync *before = sync_before(wake);

	/* A condition's lock is released in between, and a wait may be tried again. */
	for (int i = 0; i < 2 && (before == released || before->type == SYNC_RELEASE); i++)
		before = sync_before(before);
	return before->type == SYNC_ACQUIRE && before->object == wake->object ? before : NULL;
}

static void take_wake(struct locks *locks, struct sync *wake)
{
	struct lock *lock = lock_of(locks, wake);
	const struct sync *cause = lock->released, *outer = locks->threads[wake->thread].released;
	struct sync *first =
		lock->capacity == 1 && !wake->extra ? find_first_take(locks, wake) : NULL;
	const struct process *process = locks->syncs->trace->threads.items[wake->thread].process;

	wake->reason = REASON_LOCK;
	wake->resource = lock->resource;
	sync_resource(locks->waits, wake)->is_mutex |= wake->extra != 0;
	if (first && first->partner == NO_SYNC) {
		first->flags |= SYNC_IS_SIGNAL;
		lock->is_signalling = true;
		wake->reason = REASON_CONDITION;
		wake->resource = 0;
		if (outer && outer->time > first->time) {
			wake->partner = outer->partner;
			syncs_at(locks->syncs, outer->partner)->flags |= SYNC_WAITS;
			sync_resource(locks->waits, outer)->is_waited_on = true;
		}
	}
	if (wake->outcome != OUTCOME_DONE || !cause || cause->thread == wake->thread ||
	    (cause->time < wake->began && wake->time - wake->began > 100 * (uint64_t)SYNC_SLEPT))
		return;
	syncs_explain(locks->syncs, wake, cause);

	/* A mutex has no syncs until it is first waited for, so its holder's acquire is missing. */
	if (wake->extra && cause->partner == NO_SYNC) {
		hold_array *holds = &sync_resource(locks->waits, wake)->holds;

		wake->flags |= SYNC_WAS_HELD;
		if (!holds->count && wake->began < cause->time)
			*array_add(holds) =
				(struct hold){ wake->began, cause->time, cause->thread };
		return;
	}
	if (cause->partner != NO_SYNC)
		wake->flags |= SYNC_WAS_HELD;
	if (ends_life(locks, cause))
		wake->reason = REASON_THREAD;
	else if (wake->reason == REASON_LOCK &&
		 (lock->capacity > 1 ||
		  (cause->partner == NO_SYNC &&
		   ((wake->object & SYNC_SHARED) || !process || !process->python))))
		wake->reason = REASON_SEMAPHORE;
	if (wake->reason == REASON_THREAD || cause->partner == NO_SYNC)
		wake->resource = 0;
}

/* A new thread's first notification says that it has started, once it has its lock for life. */
static void take_notice(struct locks *locks, const struct sync *sync)
{
	struct holder *holder = &locks->threads[sync->thread];
	struct sync *acquire = innermost(locks, sync->thread);
	const struct thread *thread = &locks->syncs->trace->threads.items[sync->thread];

	/* C may signal just after it has unlocked. */
	if (!acquire && holder->released == sync_before(sync))
		acquire = syncs_at(locks->syncs, holder->released->partner);
	if (acquire)
		acquire->flags |= SYNC_NOTIFIES;
	if (sync->type != SYNC_NOTIFY || holder->has_notified)
		return;
	holder->has_notified = true;
	if (!thread_is_main(thread) && is_python_before(thread->process, 13))
		array_for_each(open, &holder->open)
			if (*open != acquire)
				(*open)->flags |= SYNC_LASTS_FOR_LIFE;
}

/* A queue of Python's goes by the name of its lock. */
static void take_item(struct locks *locks, struct sync *sync)
{
	struct sync *acquire = innermost(locks, sync->thread);

	if (!acquire)
		return;
	acquire->flags |= SYNC_HAS_ITEM;
	sync_resource(locks->waits, acquire)->is_queue = true;
	sync->object = acquire->object;
	sync->partner = syncs_index(locks->syncs, acquire);
}

static void add_holds(struct locks *locks)
{
	syncs_for_each(sync, locks->syncs) {
		if (sync->type != SYNC_ACQUIRE || !sync->resource ||
		    (sync->flags & (SYNC_IS_SIGNAL | SYNC_LASTS_FOR_LIFE)))
			continue;

		const struct sync *release = syncs_at(locks->syncs, sync->partner);
		uint64_t end = release ? release->time : locks->waits->threads[sync->thread].end;

		if (release || !(sync->flags & SYNC_IS_CLOSED))
			*array_add(&sync_resource(locks->waits, sync)->holds) =
				(struct hold){ sync->time, end, sync->thread };
	}
	array_for_each(resource, &locks->waits->resources)
		if (resource->holds.count > 1 &&
		    resource->holds.items[0].start > resource->holds.items[1].start)
			array_sort_by(&resource->holds, start);
}

void locks_link(struct syncs *syncs, struct waits *waits)
{
	size_t thread_count = syncs->trace->threads.count;
	struct locks locks = { .syncs = syncs,
			       .waits = waits,
			       .threads = memory_zeroed(thread_count, sizeof(struct holder)) };

	syncs_for_each(sync, syncs) {
		if (sync->type == SYNC_ACQUIRE)
			take_acquire(&locks, sync);
		else if (sync->type == SYNC_RELEASE)
			take_release(&locks, sync);
		else if (sync_is_wake(sync, CAUSE_LOCK))
			take_wake(&locks, sync);
		else if (sync->type == SYNC_NOTIFY || sync->type == SYNC_SIGNAL)
			take_notice(&locks, sync);
		else if ((sync->type == SYNC_PUT || sync->type == SYNC_GET) && !sync->object)
			take_item(&locks, sync);
	}
	add_holds(&locks);
	array_for_each(lock, &locks.list) {
		free(lock->holders.items);
		free(lock->releases.items);
	}
	for (size_t i = 0; i < thread_count; i++)
		free(locks.threads[i].open.items);
	free(locks.threads);
	map_free(&locks.list);
}
