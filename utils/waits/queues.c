/* Queues: the nth get needs the nth put, and a put into a full one needs an earlier get. */
#include <sys/param.h>

#include "utils/waits/syncs.h"

struct queue {
	sync_array puts;
	sync_array gets;
	size_t deepest;
	bool has_filled;
};

static bool is_on_queue(const struct syncs *syncs, const struct waits *waits,
			const struct sync *wake)
{
	const struct sync *outer = wake->type == SYNC_WAKE ? syncs_at(syncs, wake->partner) : NULL;

	return outer && sync_resource(waits, outer)->is_queue;
}

/* Whether the thread had to wait, just before it took the lock under which this is done. */
static bool follows_wait(const struct syncs *syncs, const struct sync *item)
{
	const struct sync *acquire = syncs_at(syncs, item->partner);

	if (!acquire)
		return false;

	const struct sync *before = sync_before(acquire);

	if (sync_is_wake(before, CAUSE_LOCK) && before->object == acquire->object)
		before = sync_before(before);
	return before->type == SYNC_ACQUIRE && (before->flags & SYNC_IS_SIGNAL);
}

static void take_get(struct syncs *syncs, struct queue *queue, struct sync *get)
{
	struct sync *before = sync_before(get);

	/* Its put was not recorded. */
	if (queue->gets.count == queue->puts.count)
		return;

	const struct sync *put = queue->puts.items[queue->gets.count];

	*array_add(&queue->gets) = get;
	syncs_link(syncs, put, get, LINK_ITEM);
	for (; sync_is_wake(before, CAUSE_QUEUE) && before->outcome == OUTCOME_DONE;
	     before = sync_before(before)) {
		syncs_explain(syncs, before, put);
		before->flags |= SYNC_IS_EXPLAINED;
	}
}

/* A queue's size is not recorded, but shows once it has been full. */
static void link_room(struct syncs *syncs, const struct queue *queue)
{
	for (size_t i = queue->deepest; queue->has_filled && i < queue->puts.count; i++)
		if (i - queue->deepest < queue->gets.count)
			syncs_link(syncs, queue->gets.items[i - queue->deepest],
				   queue->puts.items[i], LINK_ITEM);
}

/* Threads that only take from a queue are workers, any of which could have done any job. */
static void find_pickups(struct syncs *syncs, const struct queue *queue, uint32_t *last_queue)
{
	uint32_t number = ++syncs->queue_count;
	size_t workers = 0, returned = 0;

	array_for_each(get, &queue->gets) {
		uint32_t index = (*get)->thread;

		if (thread_is_main(&syncs->trace->threads.items[index]))
			return;
		workers += last_queue[index] != number;
		last_queue[index] = number;
	}

	/* Each may put back the item that tells them all to stop. */
	array_for_each(put, &queue->puts)
		returned += last_queue[(*put)->thread] == number;
	if (workers < 2 || returned > workers || 2 * returned >= queue->puts.count)
		return;
	array_for_each(get, &queue->gets)
		*array_add(&syncs->pickups) = (struct pickup){ *get, number - 1 };
}

void queues_link(struct syncs *syncs, const struct waits *waits)
{
	AUTO_FREE uint32_t *marks = memory_zeroed(syncs->trace->threads.count, sizeof(*marks));
	AUTO_FREE_MAP MAP(struct queue) queues = { 0 };

	syncs_for_each(sync, syncs) {
		if (sync_is_wake(sync, CAUSE_QUEUE) || is_on_queue(syncs, waits, sync))
			sync->reason = REASON_QUEUE;
		if ((sync->type != SYNC_PUT && sync->type != SYNC_GET) || !sync->object)
			continue;

		struct queue *queue = syncs_slot(syncs, &queues, sync, sync->object);

		if (sync->type == SYNC_GET) {
			take_get(syncs, queue, sync);
			continue;
		}
		*array_add(&queue->puts) = sync;
		queue->deepest = MAX(queue->deepest, queue->puts.count - queue->gets.count);
		queue->has_filled |= follows_wait(syncs, sync);
	}
	array_for_each(queue, &queues) {
		link_room(syncs, queue);
		find_pickups(syncs, queue, marks);
		free(queue->puts.items);
		free(queue->gets.items);
	}
}
