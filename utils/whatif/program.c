#include "utils/whatif/program.h"

#include <sys/param.h>

#include "utils/format/search.h"
#include "utils/whatif/draft.h"

/* In nanoseconds. */
#define USUAL_LATENCY 50000
#define MAX_LATENCY 200000
#define SWITCH_INTERVAL 5000000
#define JUST_BEFORE 200000

/* A lock that is held for less than one part in this many of the run is left out. */
#define SLIGHT 200

static uint64_t find_latency(const struct waits *waits)
{
	AUTO_FREE ARRAY(uint64_t) seen = { 0 };

	for (size_t i = 0; i < waits->trace->threads.count; i++)
		array_for_each(wait, &waits->threads[i].list)
			if (wait->waker != WAITS_NO_THREAD && wait->woken > wait->start &&
			    wait->end - wait->woken < MAX_LATENCY)
				*array_add(&seen) = wait->end - wait->woken;
	array_sort(&seen, compare_numbers);
	return seen.count ? seen.items[seen.count / 2] : USUAL_LATENCY;
}

/* One that can make no difference gets no capacity, and no steps. */
static void add_resources(struct program *program, const struct waits *waits)
{
	uint64_t length = waits->threads[waits->last_thread].end;

	array_for_each(resource, &waits->resources) {
		bool is_shared = false;
		uint64_t held = 0;

		array_for_each(hold, &resource->holds) {
			is_shared |= hold->thread != resource->holds.items[0].thread;
			held += hold->end - MIN(hold->start, hold->end);
		}
		*array_add(&program->locks) = (struct program_lock){
			.capacity = is_shared && (resource->is_gil || held >= length / SLIGHT)
					    ? resource->capacity
					    : 0,
			.is_mutex = resource->is_mutex,
		};
	}
}

static void add_sections(struct draft *draft)
{
	array_for_each(sync, &draft->syncs->list) {
		if (sync->type != SYNC_ACQUIRE || sync->partner == NO_SYNC ||
		    (sync->flags & SYNC_LASTS_FOR_LIFE) ||
		    !draft->program->locks.items[sync->resource - 1].capacity)
			continue;
		draft_add(draft, sync_effect(sync), RANK_LOCK, OP_LOCK, sync->resource - 1);
		draft_add(draft, sync_effect(syncs_at(draft->syncs, sync->partner)), RANK_UNLOCK,
			  OP_UNLOCK, sync->resource - 1);
	}
}

static const struct sync *sync_at_moment(const struct syncs *syncs, struct moment moment)
{
	const struct thread_syncs *thread = &syncs->threads[moment.thread];
	size_t count = (size_t)(thread->last - thread->first);

	return thread->first + search_first(i, 0, count, thread->first[i].time >= moment.time);
}

/* To wait for an item with its lock held would keep out those whose items come first. */
static struct moment before_guard(const struct draft *draft, const struct sync *sync)
{
	const struct sync *guard =
		sync->type == SYNC_WAKE ? NULL : syncs_at(draft->syncs, sync->partner);

	if (guard)
		return sync_effect(guard);
	guard = sync_before(sync);
	if (sync_is_wake(guard, CAUSE_POLL))
		guard = sync_before(guard);
	if (guard->type == SYNC_ACQUIRE && guard->partner != NO_SYNC &&
	    draft_cpu(draft, sync->thread, guard->time, sync->began) < JUST_BEFORE)
		return sync_effect(guard);
	return (struct moment){ sync->time, sync->thread };
}

static void add_link(struct draft *draft, const struct link *link)
{
	const struct job *job = loops_job_at(draft, link->to);
	enum operation operation = link->kind == LINK_DELAY ? OP_AFTER : OP_AWAIT;
	uint64_t delay = link->kind == LINK_DELAY ? link->delay : 0;
	struct moment to = link->to;

	if (job && to.time < job->begin->time)
		return;

	/* A job must not hold up the loop for what was there before it began. */
	if (job && link->from.time < job->begin->time) {
		if (link->from.thread != to.thread || link->from.time <= job->start)
			draft_await(draft, link->from, (struct moment){ job->start, to.thread },
				    RANK_JOB_AWAIT, operation, delay);
		return;
	}
	if (link->from.thread == to.thread && (job || !draft->jobs[to.thread].count))
		return;
	if (link->kind == LINK_ITEM)
		to = before_guard(draft, sync_at_moment(draft->syncs, to));
	else if (link->kind == LINK_PART && !draft->jobs[to.thread].count)
		to.time += link->delay;
	if (link->from.thread != to.thread || link->from.time < to.time)
		draft_await(draft, link->from, to, RANK_AWAIT, operation, delay);
}

static int compare_points(const void *left, const void *right)
{
	const struct point *a = left, *b = right;

	return a->time != b->time ? ORDER(a->time, b->time) : ORDER(a->rank, b->rank);
}

/* The marks that its awaits are for are added to `awaited`. */
static void add_steps(struct draft *draft, uint32_t thread, moment_array *awaited, bool *is_unfit)
{
	struct program *program = draft->program;
	point_array *points = &draft->points[thread];
	uint32_t gil = 0, held = 0;

	array_sort(points, compare_points);
	program->first_step[thread] = (uint32_t)program->steps.count;
	*array_add(&program->starts) = (uint32_t)program->steps.count;
	array_for_each(point, points) {
		if (point->operation == OP_MARK && point > points->items &&
		    !compare_points(point - 1, point))
			continue;
		if (point->operation == OP_START)
			*array_add(&program->starts) = (uint32_t)program->steps.count;
		if (point->wakes_to)
			*array_add(&program->wakings) =
				(struct waking){ (uint32_t)program->steps.count, thread,
						 point->wakes_from, point->wakes_to };
		*array_add(&program->steps) = (struct step){
			point->time, point->delay, point->operand, 0, gil, point->operation, 0
		};
		if (point->operation == OP_AWAIT || point->operation == OP_AFTER)
			*array_add(awaited) = (struct moment){ point->from, point->operand };
		gil = point->rank == RANK_GIL ? point->operand : gil;
		held += (point->operation == OP_LOCK || point->operation == OP_POLL) -
			(point->operation == OP_UNLOCK);
		if (point->operation == OP_PICK && held)
			is_unfit[point->operand] = true;
	}
	*array_add(&program->steps) =
		(struct step){ .time = points->count ? array_last(points)->time : 0,
			       .operation = OP_STOP };
	free(points->items);
}

static uint32_t find_step(const struct program *program, struct moment moment,
			  enum operation operation)
{
	uint32_t last = program->first_step[moment.thread + 1] - 1;
	uint32_t low = (uint32_t)search_first(i, program->first_step[moment.thread], last,
					      program->steps.items[i].time >= moment.time);

	while (low < last && program->steps.items[low].operation != operation)
		low++;
	return low;
}

uint32_t program_mark_at(const struct program *program, struct moment moment)
{
	return find_step(program, moment, OP_MARK);
}

/*
 * A worker that was there to the last would have taken another job, had there been one. So its
 * end is a job of its own, after all the others.
 */
static void add_pickups(struct draft *draft)
{
	const struct syncs *syncs = draft->syncs;
	AUTO_FREE bool *is_seen = memory_zeroed(syncs->trace->threads.count, sizeof(*is_seen));

	for (size_t first = 0, end = 0; first < syncs->pickups.count; first = end) {
		uint32_t queue = syncs->pickups.items[first].queue;
		uint64_t latest = 0;

		for (; end < syncs->pickups.count && syncs->pickups.items[end].queue == queue;
		     end++) {
			const struct sync *sync = syncs->pickups.items[end].sync;

			*array_add(&draft->picks) =
				(struct pick){ before_guard(draft, sync), queue };
			latest = sync->time;
		}
		for (size_t i = first; i < end; i++) {
			uint32_t thread = syncs->pickups.items[i].sync->thread;

			if (!is_seen[thread] && draft->waits->threads[thread].end > latest)
				*array_add(&draft->picks) = (struct pick){
					{ draft->waits->threads[thread].end, thread }, queue
				};
			is_seen[thread] = true;
		}
	}
	array_for_each(pick, &draft->picks)
		draft_add(draft, pick->at, RANK_PICK, OP_PICK, pick->queue);
}

/* Jobs stay with their workers in a pool where one holds a lock from job to job. */
static void fill_pools(struct draft *draft, const bool *is_unfit)
{
	struct program *program = draft->program;

	for (uint32_t i = 0; i < draft->syncs->queue_count; i++)
		array_add(&program->pools);
	array_for_each(pick, &draft->picks)
		*array_add(&program->pools.items[pick->queue]) =
			find_step(program, pick->at, OP_PICK);
	for (uint32_t i = 0; i < draft->syncs->queue_count; i++)
		array_for_each(step, &program->pools.items[i])
			if (is_unfit[i] && program->steps.items[*step].operation == OP_PICK)
				program->steps.items[*step].operation = OP_NONE;
}

static void put_in_order(struct draft *draft)
{
	struct program *program = draft->program;
	size_t count = draft->waits->trace->threads.count, next = 0;
	AUTO_FREE bool *is_unfit = memory_zeroed(draft->syncs->queue_count, sizeof(*is_unfit));
	AUTO_FREE moment_array awaited = { 0 };

	program->first_step = memory_zeroed(count + 1, sizeof(*program->first_step));
	for (uint32_t i = 0; i < count; i++)
		add_steps(draft, i, &awaited, is_unfit);
	program->first_step[count] = (uint32_t)program->steps.count;
	array_add(&program->steps);
	array_for_each(step, &program->steps)
		if ((step->operation == OP_AWAIT || step->operation == OP_AFTER) &&
		    next < awaited.count)
			step->operand = program_mark_at(program, awaited.items[next++]);
	fill_pools(draft, is_unfit);
}

void program_build(struct program *program, const struct waits *waits,
		   const struct thread_awaits *awaits, const moment_array *marks)
{
	uint32_t count = (uint32_t)waits->trace->threads.count;
	struct draft draft = {
		.waits = waits,
		.syncs = waits->syncs,
		.awaits = awaits,
		.program = program,
		.points = memory_zeroed(count, sizeof(point_array)),
		.jobs = memory_zeroed(count, sizeof(job_array)),
	};

	*program = (struct program){ .latency = find_latency(waits) };
	add_resources(program, waits);
	loops_add(&draft);
	add_sections(&draft);
	array_for_each(link, &draft.syncs->links)
		add_link(&draft, link);
	add_pickups(&draft);
	array_for_each(mark, marks)
		draft_add(&draft, *mark, RANK_MARK, OP_MARK, 0);
	for (uint32_t i = 0; i < count; i++) {
		const struct thread_waits *thread = &waits->threads[i];

		/* One that nothing is known to have started begins when it did. */
		if (thread->parent == WAITS_NO_THREAD)
			draft_delay(&draft, (struct moment){ thread->start, i }, thread->start);
		draft_add(&draft, (struct moment){ thread->end, i }, RANK_MARK, OP_MARK, 0);
		delays_add(&draft, i);
	}
	put_in_order(&draft);
	array_for_each(lock, &program->locks)
		lock->interval = lock->interval ? lock->interval : SWITCH_INTERVAL;
	program->last_step = program_mark_at(
		program, sync_effect(draft.syncs->threads[waits->last_thread].last));
	for (uint32_t i = 0; i < count; i++)
		free(draft.jobs[i].items);
	free(draft.jobs);
	free(draft.picks.items);
	free(draft.points);
}

void program_free(struct program *program)
{
	array_for_each(pool, &program->pools)
		free(pool->items);
	free(program->pools.items);
	free(program->steps.items);
	free(program->first_step);
	free(program->starts.items);
	free(program->wakings.items);
	free(program->locks.items);
	free(program->pieces.items);
	free(program->masks.items);
}
