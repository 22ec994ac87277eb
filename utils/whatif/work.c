#include "utils/whatif/work.h"

#include <sys/param.h>

/* However high the estimate of the tracer's cost, this share of the time is the program's. */
#define LEAST_WORK 0.05

#define RECENT_MASKS 256
#define DEADLINE_EVENTS 16

struct share {
	uint64_t cpu;
	uint64_t cost; /* picoseconds */
	bool is_used;
};

struct sharer {
	struct program *program;
	const struct waits *waits;
	struct intern numbers; /* of masks */
	uint32_t recent[RECENT_MASKS];
	ARRAY(struct share) shares; /* by mask, of the step in hand */
	number_array used;

	/* Of the thread in hand. */
	uint32_t thread;
	uint32_t step;
	uint64_t time;
	uint64_t cpu;
	struct wait_cursor cursor;
	const struct sync *sync;
	size_t stretch;
	uint32_t last_function;
	uint64_t repeats; /* of its events, in a row */
	bool has_deadline;
	uint32_t mask; /* the number of the mask inside the innermost open frame */
};

static uint32_t number_of(struct sharer *sharer, uint64_t mask)
{
	uint32_t *recent = &sharer->recent[mask * 0x9e3779b97f4a7c15u >> 56];

	if (*recent < sharer->program->masks.count && sharer->program->masks.items[*recent] == mask)
		return *recent;
	*recent = intern_add(&sharer->numbers, &mask, sizeof(mask));
	if (*recent == sharer->shares.count) {
		*array_add(&sharer->program->masks) = mask;
		array_add(&sharer->shares);
	}
	return *recent;
}

static struct share *current_share(struct sharer *sharer)
{
	struct share *share = &sharer->shares.items[sharer->mask];

	if (!share->is_used)
		*array_add(&sharer->used) = sharer->mask;
	share->is_used = true;
	return share;
}

static void pass_time(struct sharer *sharer, uint64_t time)
{
	const struct thread_syncs *thread = &sharer->waits->syncs->threads[sharer->thread];
	struct share *share = current_share(sharer);

	if (time <= sharer->time)
		return;

	uint64_t cpu = wait_cursor_cpu(&sharer->cursor, time);

	for (; sharer->sync->type != SYNC_END && sharer->sync->time <= time; sharer->sync++)
		share->cost += sharer->waits->trace->costs.sync;
	for (; sharer->stretch < thread->tracer.count &&
	       thread->tracer.items[sharer->stretch].start < time;
	     sharer->stretch++) {
		const struct stretch *stretch = &thread->tracer.items[sharer->stretch];

		share->cost +=
			1000 *
			(waits_cpu_at(sharer->cursor.thread, MIN(stretch->end, time)) -
			 waits_cpu_at(sharer->cursor.thread, MAX(stretch->start, sharer->time)));
		if (stretch->end > time)
			break;
	}
	share->cpu += cpu - sharer->cpu;
	sharer->cpu = cpu;
	sharer->time = time;
}

static void end_step(struct sharer *sharer)
{
	struct program *program = sharer->program;
	struct step *step = &program->steps.items[sharer->step++];

	pass_time(sharer, step->time);
	step->first_piece = (uint32_t)program->pieces.count;
	if (step->operation == OP_DELAY)
		step->operand = sharer->mask;
	array_for_each(mask, &sharer->used) {
		struct share *share = &sharer->shares.items[*mask];
		double cost =
			MIN((double)share->cost / 1000, (double)share->cpu * (1 - LEAST_WORK));

		if (share->cpu)
			*array_add(&program->pieces) =
				(struct piece){ (float)((double)share->cpu - cost), (float)cost,
						*mask };
		*share = (struct share){ 0 };
	}
	sharer->used.count = 0;
}

static void advance(struct sharer *sharer, uint64_t time)
{
	uint32_t end = sharer->program->first_step[sharer->thread + 1];

	while (sharer->step < end && sharer->program->steps.items[sharer->step].time <= time)
		end_step(sharer);
	if (sharer->step < end)
		pass_time(sharer, time);
}

static void begin_thread(struct sharer *sharer, uint32_t thread)
{
	const struct thread_waits *waits = &sharer->waits->threads[thread];

	array_for_each(mask, &sharer->used)
		sharer->shares.items[*mask] = (struct share){ 0 };
	sharer->used.count = sharer->stretch = 0;
	sharer->mask = number_of(sharer, 0);
	sharer->thread = thread;
	sharer->time = waits->start;
	sharer->cursor = (struct wait_cursor){ .thread = waits };
	sharer->cpu = wait_cursor_cpu(&sharer->cursor, waits->start);
	sharer->sync = sharer->waits->syncs->threads[thread].first;
}

/* A thread may have syncs and no calls. */
static void skip_to_thread(struct sharer *sharer, uint32_t thread)
{
	while (sharer->thread < thread) {
		advance(sharer, UINT64_MAX);
		if (sharer->thread + 1 == sharer->waits->trace->threads.count)
			return;
		begin_thread(sharer, sharer->thread + 1);
	}
}

static bool is_clock(const struct function *function)
{
	static const char *const names[] = { "time",	     "monotonic",   "perf_counter",
					     "process_time", "thread_time", "clock" };

	for (size_t i = 0; strcmp(function->module, "time") == 0 && i < COUNT_OF(names); i++)
		if (strncmp(function->qualname, names[i], strlen(names[i])) == 0)
			return true;
	return false;
}

/* A loop that calls nothing but a clock runs until a deadline, traced or not. */
static uint64_t cost_of(struct sharer *sharer, const struct walk_event *event)
{
	const struct trace *trace = sharer->waits->trace;
	const struct function *function = &trace->functions.items[event->function];

	if (event->function != sharer->last_function)
		sharer->repeats = 0;
	else if (++sharer->repeats == DEADLINE_EVENTS)
		sharer->has_deadline = is_clock(function);
	sharer->last_function = event->function;
	if (sharer->repeats >= DEADLINE_EVENTS && sharer->has_deadline)
		return 0;
	return function->kind == FUNCTION_KIND_PYTHON ? trace->costs.python : trace->costs.native;
}

/* Half of what an event costs comes before its clock is read, and half after. */
static void take_batch(struct sharer *sharer, const struct walk_batch *batch, const uint64_t *bits)
{
	walk_for_each(event, batch) {
		uint64_t cost = cost_of(sharer, event) / 4;
		uint32_t *outer = walk_frame(uint32_t, batch, event); /* the mask around it */
		uint64_t mask = sharer->program->masks.items[sharer->mask];

		advance(sharer, event->time);
		current_share(sharer)->cost += cost;
		if (event->flags & WALK_EXIT) {
			sharer->mask = *outer;
		} else {
			*outer = sharer->mask;
			if (work_is_forked_frame(batch->thread, event))
				sharer->mask = number_of(sharer, bits[event->function]);
			else if (bits[event->function] & ~mask)
				sharer->mask = number_of(sharer, mask | bits[event->function]);
		}
		current_share(sharer)->cost += cost;
	}
}

void work_share_out(struct program *program, const struct waits *waits, const uint64_t *bits)
{
	const struct filter everything = { .all_frames = true };
	struct walk *walk = walk_new(waits->trace, &everything, WALK_BY_THREAD);
	struct sharer sharer = { .program = program, .waits = waits };

	walk_keep_frames(walk, sizeof(uint32_t));
	begin_thread(&sharer, 0);
	for (struct walk_batch batch; walk_next(walk, &batch);) {
		skip_to_thread(&sharer, (uint32_t)(batch.thread - waits->trace->threads.items));
		take_batch(&sharer, &batch, bits);
	}
	skip_to_thread(&sharer, UINT32_MAX);
	array_last(&program->steps)->first_piece = (uint32_t)program->pieces.count;
	walk_end(walk, &waits->trace->gaps);
	intern_free(&sharer.numbers);
	free(sharer.shares.items);
	free(sharer.used.items);
}
