#include "utils/waits/waits.h"

#include "utils/format/search.h"
#include "utils/waits/syncs.h"

const struct wait_reason_row wait_reasons[WAIT_REASONS] = {
	[REASON_GIL] = { STATE_GIL, "gil", "the GIL" },
	[REASON_LOCK] = { STATE_LOCK, "lock", "a lock" },
	[REASON_CONDITION] = { STATE_LOCK, "condition", "a condition" },
	[REASON_SEMAPHORE] = { STATE_LOCK, "semaphore", "a semaphore" },
	[REASON_QUEUE] = { STATE_LOCK, "queue", "a queue" },
	[REASON_THREAD] = { STATE_CHILD, "thread", "a thread" },
	[REASON_PROCESS] = { STATE_CHILD, "process", "a process" },
	[REASON_PIPE] = { STATE_IO, "pipe", "a pipe" },
	[REASON_SOCKET] = { STATE_IO, "socket", "a socket" },
	[REASON_DEVICE] = { STATE_IO, "device", "a device" },
	[REASON_FILE] = { STATE_IO, "file", "a file" },
	[REASON_POLL] = { STATE_IO, "poll", "I/O" },
	[REASON_SLEEP] = { STATE_SLEEP, "sleep", NULL },
	[REASON_PREEMPTED] = { STATE_PREEMPTED, "preempted", NULL },
	[REASON_UNKNOWN] = { STATE_OTHER, "unknown", NULL },
	[REASON_TRACER] = { STATE_OTHER, "tracer", "xtrace" },
};

const char *const wait_state_keys[WAIT_STATES] = {
	"running", "gil", "lock", "io", "child", "sleep", "preempted", "other",
};

/* An event loop that polls until its next timer is due is sleeping. */
static void find_idle_loops(struct syncs *syncs)
{
	bool is_between_jobs = false;

	array_for_each(sync, &syncs->list) {
		if (sync->type == SYNC_LOOP_BEGIN || sync->type == SYNC_JOB_END)
			is_between_jobs = true;
		else if (sync->type == SYNC_LOOP_END || sync->type == SYNC_JOB_BEGIN ||
			 sync->type == SYNC_END)
			is_between_jobs = false;
		else if (is_between_jobs && sync_is_wake(sync, CAUSE_POLL) &&
			 sync->outcome == OUTCOME_TIMED_OUT)
			sync->reason = REASON_SLEEP;
	}
}

struct waits *waits_load(struct trace *trace)
{
	if (!trace->cores)
		return NULL;

	struct waits *waits = memory_zeroed(1, sizeof(*waits));
	struct syncs *syncs = syncs_read(trace);

	waits->trace = trace;
	waits->syncs = syncs;
	waits->threads = memory_zeroed(trace->threads.count, sizeof(*waits->threads));
	for (size_t i = 0; i < trace->threads.count; i++) {
		waits->threads[i].start = syncs->threads[i].first->time;
		waits->threads[i].end = syncs->threads[i].last->time;
		waits->threads[i].parent = WAITS_NO_THREAD;
	}
	family_link(syncs, waits);
	gils_link(syncs, waits);
	locks_link(syncs, waits);
	queues_link(syncs, waits);
	conditions_link(syncs, waits);
	channels_link(syncs);
	polling_link(syncs);
	find_idle_loops(syncs);
	spans_find(syncs, waits);
	return waits;
}

void waits_free(struct waits *waits)
{
	if (!waits)
		return;
	for (size_t i = 0; i < waits->trace->threads.count; i++)
		free(waits->threads[i].list.items);
	array_for_each(resource, &waits->resources)
		free(resource->holds.items);
	syncs_free(waits->syncs);
	free(waits->resources.items);
	free(waits->threads);
	free(waits);
}

uint64_t waits_cpu_at(const struct thread_waits *thread, uint64_t time)
{
	size_t later = search_first(i, 1, thread->list.count, thread->list.items[i].start > time);

	return wait_cursor_cpu(&(struct wait_cursor){ thread, later - 1 }, time);
}

static uint64_t off_between(const struct thread_waits *thread, uint64_t start, uint64_t end)
{
	return end - start - (waits_cpu_at(thread, end) - waits_cpu_at(thread, start));
}

uint64_t stall_cursor_read(struct stall_cursor *cursor, uint64_t time)
{
	size_t index = (size_t)(cursor->thread - cursor->waits->trace->threads.items);
	const struct thread_waits *thread = &cursor->waits->threads[index];
	const struct thread_syncs *syncs = &cursor->waits->syncs->threads[index];

	for (; cursor->passed < syncs->tracer.count; cursor->passed++) {
		const struct stretch *stretch = &syncs->tracer.items[cursor->passed];

		if (stretch->start >= time)
			break;
		if (stretch->end > time)
			return cursor->stalled + off_between(thread, stretch->start, time);
		cursor->stalled += off_between(thread, stretch->start, stretch->end);
	}
	return cursor->stalled;
}

/* It goes back in time, from a wait to the thread that ended it or from a start to its parent. */
void waits_critical_path(const struct waits *waits, hold_array *path)
{
	AUTO_FREE size_t *left = memory_zeroed(waits->trace->threads.count, sizeof(*left));
	uint32_t index = waits->last_thread;
	uint64_t time = index == WAITS_NO_THREAD ? 0 : waits->threads[index].end;

	for (size_t i = 0; i < waits->trace->threads.count; i++)
		left[i] = waits->threads[i].list.count;
	while (index != WAITS_NO_THREAD) {
		const struct thread_waits *thread = &waits->threads[index];
		const struct wait *found = NULL;

		while (!found && left[index]) {
			const struct wait *wait = &thread->list.items[--left[index]];

			if (wait->waker != WAITS_NO_THREAD && wait->woken > wait->start &&
			    wait->woken < time)
				found = wait;
		}

		uint64_t start = found				     ? found->woken
				 : thread->parent == WAITS_NO_THREAD ? thread->start
								     : thread->started;

		if (start < time)
			*array_add(path) = (struct hold){ start, time, index };
		time = start < time ? start : time;
		index = found ? found->waker : thread->parent;
	}
	for (size_t i = 0; i < path->count / 2; i++) {
		struct hold swapped = path->items[i];

		path->items[i] = path->items[path->count - 1 - i];
		path->items[path->count - 1 - i] = swapped;
	}
}
