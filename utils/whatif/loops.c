/*
 * An asyncio loop runs its jobs one at a time, in the order in which they fall due. So a job is a
 * strand, the loop is a lock, and the loop's own polls take no time.
 */
#include <sys/param.h>

#include "utils/format/search.h"
#include "utils/whatif/draft.h"

/* A loop rounds its timeouts up to milliseconds. */
#define USUAL_LATENESS 600000
#define MAX_LATENESS 2000000

struct handle {
	const struct sync *made; /* or the end of its last job */
	const struct sync *timer;
	const struct sync *ready;
};

struct asyncio_task {
	const struct job *latest;
	uint32_t parent;		    /* 1 + its number, or 0 */
	ARRAY(const struct job *) finished; /* last jobs of children that it has not awaited */
};

struct loops {
	struct draft *draft;
	MAP(struct handle) handles;
	MAP(const struct sync *) writes;
	MAP(struct asyncio_task) tasks;
	uint64_t lateness; /* of the timers so far that the loop was idle for, in all */
	uint64_t late_count;
};

struct job *loops_job_at(const struct draft *draft, struct moment moment)
{
	const job_array *jobs = &draft->jobs[moment.thread];
	size_t low = search_first(i, 0, jobs->count, jobs->items[i].end->time >= moment.time);

	return low < jobs->count && jobs->items[low].start < moment.time ? &jobs->items[low] : NULL;
}

/* A loop that is run inside a job is part of that job. */
static void find_jobs(struct draft *draft, uint32_t thread)
{
	const struct sync *loop = NULL, *begin = NULL;
	const struct sync *sync = draft->syncs->threads[thread].first;
	uint64_t start = 0;

	for (size_t depth = 0; sync->type != SYNC_END; sync++) {
		if (sync->type == SYNC_JOB_BEGIN && loop && !depth++) {
			begin = sync;
		} else if (sync->type == SYNC_JOB_END && depth && !--depth) {
			*array_add(&draft->jobs[thread]) = (struct job){
				.start = start, .begin = begin, .end = sync, .loop = loop
			};
			start = sync->time;
		} else if (!depth &&
			   (sync->type == SYNC_LOOP_BEGIN || sync->type == SYNC_LOOP_END)) {
			loop = sync->type == SYNC_LOOP_BEGIN ? sync : NULL;
			start = sync->time;
		}
	}
}

static void await(struct draft *draft, const struct sync *from, const struct job *job,
		  uint64_t delay)
{
	draft_await(draft, sync_effect(from), (struct moment){ job->start, job->begin->thread },
		    RANK_JOB_AWAIT, OP_AFTER, delay);
}

/* What comes after a run of the loop is a strand too, which follows the last job. */
static void add_strands(struct draft *draft, uint32_t thread)
{
	const job_array *jobs = &draft->jobs[thread];
	uint32_t lock = (uint32_t)draft->program->locks.count;

	for (int i = 0; jobs->count && i < 2; i++)
		*array_add(&draft->program->locks) =
			(struct program_lock){ .capacity = 1, .is_loop = true };
	array_for_each(job, jobs) {
		struct moment start = { job->start, thread }, end = sync_effect(job->end);

		draft_add(draft, start, RANK_STOP, OP_STOP, 0);
		draft_add(draft, start, RANK_START, OP_START, 0);
		await(draft, job->loop, job, 0);
		job->lock = lock;
		draft_add(draft, end, RANK_UNLOCK, OP_UNLOCK, lock);
		if (job != array_last(jobs) && job[1].loop == job->loop)
			continue;
		draft_add(draft, end, RANK_STOP, OP_STOP, 0);
		draft_add(draft, end, RANK_START, OP_START, 0);
		draft_await(draft, end, end, RANK_JOB_AWAIT, OP_AFTER, 0);
	}
}

static struct handle *handle_of(struct loops *loops, const struct sync *sync)
{
	return syncs_slot(loops->draft->syncs, &loops->handles, sync, sync->object);
}

static const struct sync **last_write(struct loops *loops, const struct sync *sync,
				      uint64_t channel)
{
	return syncs_slot(loops->draft->syncs, &loops->writes, sync, channel);
}

/* The poll that the loop made just before this job, or NULL. */
static const struct sync *poll_before(const struct job *job)
{
	for (const struct sync *sync = job->begin; sync->time > job->start; sync--)
		if (sync_is_wake(sync, CAUSE_POLL))
			return sync;
	return NULL;
}

/* Returns how late an idle loop is for a timer. */
static uint64_t await_timer(struct loops *loops, const struct sync *timer, const struct job *job)
{
	struct job *setter = loops_job_at(loops->draft, sync_effect(timer));
	const struct sync *poll = poll_before(job);
	uint64_t due = timer->time + timer->extra;

	if (setter)
		setter->timers--;
	if (poll && poll->outcome == OUTCOME_TIMED_OUT && poll->time > due) {
		loops->lateness += MIN(poll->time - due, MAX_LATENESS);
		loops->late_count++;
	}

	await(loops->draft, timer, job, timer->extra);
	return loops->late_count ? loops->lateness / loops->late_count : USUAL_LATENESS;
}

/* What comes from outside the trace takes as long after the request as it was seen to. */
static void await_input(struct loops *loops, const struct handle *handle, const struct job *job)
{
	const struct sync *poll = poll_before(job), *anchor = handle->made;
	bool is_outside = poll && !(poll->flags & SYNC_IS_EXPLAINED), is_inside = false;

	for (const struct sync *sync = job->begin; sync < job->end; sync++) {
		if (!sync_is_wake(sync, CAUSE_READ) || sync->outcome != OUTCOME_DONE)
			continue;

		const struct sync *request =
			sync->extra ? *last_write(loops, sync, sync->extra) : NULL;

		is_inside |= (sync->flags & SYNC_IS_EXPLAINED) != 0;
		is_outside = true;
		if (request && request->time > anchor->time)
			anchor = request;
	}
	await(loops->draft, anchor, job,
	      is_outside && !is_inside
		      ? handle->ready->time - MIN(anchor->time, handle->ready->time)
		      : 0);
}

/* The delay is shortened with the await of the first task that it lets go on. */
static void note_woken_task(struct draft *draft, const struct job *job)
{
	struct point *point = &draft->points[job->begin->thread].items[job->delayed - 1];

	if (point->wakes_to)
		return;
	point->wakes_from = job->begin->time;
	point->wakes_to = job->end->time;
}

static void take_job(struct loops *loops, struct job *job)
{
	struct handle *handle = handle_of(loops, job->begin);
	struct moment start = { job->start, job->begin->thread };
	bool is_polled = handle->ready || handle->timer;
	uint64_t lateness = 0;

	if (!handle->made) {
		/* Nothing is known of it, so it keeps its place. */
		draft_await(loops->draft, start, start, RANK_JOB_AWAIT, OP_AFTER, 0);
	} else if (handle->ready) {
		await_input(loops, handle, job);
	} else if (handle->timer) {
		lateness = await_timer(loops, handle->timer, job);
	} else {
		const struct job *maker = loops_job_at(loops->draft, sync_effect(handle->made));

		job->is_from_outside = !maker || (!maker->begin->extra && maker->is_from_outside);
		job->root = !maker || maker->begin->extra ? maker : maker->root;
		if (maker && !maker->begin->extra && maker->begin->thread == start.thread)
			job->delayed = maker->delayed;
		await(loops->draft, handle->made, job, 0);
	}
	if (handle->made && is_polled)
		job->delayed = loops->draft->points[start.thread].count;
	if (job->delayed && job->begin->extra)
		note_woken_task(loops->draft, job);
	draft_add(loops->draft, start, RANK_JOB_LOCK, is_polled ? OP_POLL : OP_LOCK, job->lock)
		->delay = lateness;
	*handle = (struct handle){ .made = job->end };
}

static void take_sync(struct loops *loops, const struct sync *sync)
{
	if (sync->type == SYNC_TIMER) {
		struct job *job = loops_job_at(loops->draft, sync_effect(sync));

		*handle_of(loops, sync) = (struct handle){ .timer = sync };
		if (job)
			job->timers++;
	} else if (sync->type == SYNC_SCHEDULE) {
		struct handle *handle = handle_of(loops, sync);

		*handle = (struct handle){ .made = sync,
					   .timer = handle->made ? NULL : handle->timer };
	} else if (sync->type == SYNC_READY) {
		handle_of(loops, sync)->ready = sync;
	} else if (sync_is_wake(sync, CAUSE_WRITE) && loops->draft->jobs[sync->thread].count) {
		*last_write(loops, sync, sync->object) = sync;
	} else if (sync->type == SYNC_JOB_BEGIN) {
		struct job *job = loops_job_at(loops->draft, sync_effect(sync));

		if (job && job->begin == sync)
			take_job(loops, job);
	}
}

static uint32_t number_of(struct loops *loops, const struct job *job)
{
	struct asyncio_task *task =
		syncs_slot(loops->draft->syncs, &loops->tasks, job->begin, job->begin->extra);

	return (uint32_t)(task - loops->tasks.items);
}

/*
 * An asyncio task's jobs keep their order, unless it is cancelled in a sleep, as one that ticks
 * for ever is. A task that another's end wakes may be gathering, and needs all of its children
 * that have ended: any of them could be the last next time.
 */
static void link_asyncio_task(struct loops *loops, const struct job *job)
{
	uint32_t root = job->root ? 1 + number_of(loops, job->root) : 0,
		 number = number_of(loops, job);
	struct asyncio_task *task = &loops->tasks.items[number];
	bool is_anothers =
		job->is_from_outside ||
		(root && root != 1 + number && loops->tasks.items[root - 1].parent != 1 + number);
	bool is_cancelled = task->latest && task->latest->timers && job->is_last && is_anothers;

	if (!task->latest)
		task->parent = root;
	else if (!is_cancelled)
		await(loops->draft, task->latest->end, job, 0);
	task->latest = job;
	if (root && job->root->is_last) {
		array_for_each(child, &task->finished)
			await(loops->draft, (*child)->end, job, 0);
		task->finished.count = 0;
	}
	if (job->is_last && task->parent)
		*array_add(&loops->tasks.items[task->parent - 1].finished) = job;
}

static void link_asyncio_tasks(struct loops *loops, const job_array *jobs)
{
	AUTO(intern_free) struct intern seen = { 0 };

	for (size_t i = jobs->count; i--;)
		jobs->items[i].is_last =
			intern_add_new(&seen, &jobs->items[i].begin->extra, sizeof(uint64_t));
	array_for_each(job, jobs)
		if (job->begin->extra)
			link_asyncio_task(loops, job);
}

void loops_add(struct draft *draft)
{
	uint32_t count = (uint32_t)draft->waits->trace->threads.count;
	struct loops loops = { .draft = draft };

	for (uint32_t i = 0; i < count; i++) {
		find_jobs(draft, i);
		add_strands(draft, i);
	}
	syncs_for_each(sync, draft->syncs)
		take_sync(&loops, sync);
	for (uint32_t i = 0; i < count; i++)
		link_asyncio_tasks(&loops, &draft->jobs[i]);
	array_for_each(task, &loops.tasks)
		free(task->finished.items);
	map_free(&loops.tasks);
	map_free(&loops.handles);
	map_free(&loops.writes);
}
