#include "utils/whatif/work.h"

#include <sys/param.h>

/* However high the estimate of the tracer's cost, this share of the time is the program's. */
#define LEAST_WORK 0.05

#define RECENT_MASKS 256
#define DEADLINE_EVENTS 16
#define MAX_STEP_MASKS (1u << 24)

struct share {
	uint64_t cpu;
	double cost;
	bool is_used;
};

struct sharer {
	struct program *program;
	const struct waits *waits;
	const struct thread_awaits *awaits;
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
	double rate; /* the tracer's share of the CPU time that is passing, but for its stretches */
	size_t stretch;
	uint32_t last_function;
	uint64_t repeats; /* of its events, in a row */
	bool has_deadline;
	uint64_t open; /* the mask of the open frames */
	uint32_t mask; /* the number of that, with the mask of any await that the work is for */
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

/* The part of some time that lies in the tracer's long stretches, and how much of it on a CPU. */
struct own_work {
	uint64_t time;
	uint64_t cpu;
};

/* From the sharer's time up to this one. */
static struct own_work own_work_until(struct sharer *sharer, uint64_t time)
{
	const struct thread_syncs *thread = &sharer->waits->syncs->threads[sharer->thread];
	const struct stretch *list = thread->tracer.items;
	struct own_work own = { 0 };

	while (sharer->stretch < thread->tracer.count && list[sharer->stretch].end <= sharer->time)
		sharer->stretch++;
	for (size_t i = sharer->stretch; i < thread->tracer.count && list[i].start < time; i++) {
		uint64_t start = MAX(list[i].start, sharer->time), end = MIN(list[i].end, time);

		own.time += end - start;
		own.cpu += waits_cpu_at(sharer->cursor.thread, end) -
			   waits_cpu_at(sharer->cursor.thread, start);
	}
	return own;
}

static void pass_time(struct sharer *sharer, uint64_t time)
{
	struct share *share = current_share(sharer);

	if (time <= sharer->time)
		return;

	uint64_t cpu = wait_cursor_cpu(&sharer->cursor, time) - sharer->cpu;
	uint64_t own = own_work_until(sharer, time).cpu;

	share->cost += (double)own + sharer->rate * (double)(cpu - own);
	share->cpu += cpu;
	sharer->cpu += cpu;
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
		double cost = MIN(share->cost, (double)share->cpu * (1 - LEAST_WORK));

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
	sharer->open = 0;
	sharer->mask = number_of(sharer, 0);
	sharer->thread = thread;
	sharer->time = waits->start;
	sharer->cursor = (struct wait_cursor){ .thread = waits };
	sharer->cpu = wait_cursor_cpu(&sharer->cursor, waits->start);
	sharer->repeats = 0;
	sharer->has_deadline = false;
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
static void follow_deadline(struct sharer *sharer, uint32_t function)
{
	if (function != sharer->last_function) {
		sharer->repeats = 0;
		sharer->has_deadline = false;
	} else if (++sharer->repeats == DEADLINE_EVENTS) {
		sharer->has_deadline = is_clock(&sharer->waits->trace->functions.items[function]);
	}
	sharer->last_function = function;
}

/*
 * What net times take off an interval includes the tracer's long stretches, whose places are known
 * and which may be spent waiting. The rest is spread over the interval's other CPU time.
 */
static void take_payment(struct sharer *sharer, const struct walk_event *event)
{
	uint64_t end = event->time + event->duration;

	advance(sharer, event->time);
	if (sharer->has_deadline || end <= sharer->time)
		return;

	struct wait_cursor ahead = sharer->cursor;
	struct own_work own = own_work_until(sharer, end);
	uint64_t cpu = wait_cursor_cpu(&ahead, end) - sharer->cpu - own.cpu;

	if (cpu && event->tracer > own.time)
		sharer->rate = (double)(event->tracer - own.time) / (double)cpu;
	advance(sharer, end);
	sharer->rate = 0;
}

static void take_batch(struct sharer *sharer, const struct walk_batch *batch, const uint64_t *bits)
{
	walk_for_each(event, batch) {
		if (event->flags & WALK_PAYMENT) {
			take_payment(sharer, event);
			continue;
		}

		uint64_t *outer = walk_frame(uint64_t, batch, event); /* the mask around it */

		follow_deadline(sharer, event->function);
		advance(sharer, event->time);
		if (event->flags & WALK_EXIT) {
			sharer->open = *outer;
		} else {
			*outer = sharer->open;
			sharer->open = bits[event->function] |
				       (work_is_forked_frame(batch->thread, event) ? 0 : *outer);
		}

		uint64_t mask =
			sharer->open | awaits_running(&sharer->awaits[sharer->thread], event->time);

		if (mask != sharer->program->masks.items[sharer->mask])
			sharer->mask = number_of(sharer, mask);
	}
}

static void shorten_awaits(struct sharer *sharer)
{
	struct program *program = sharer->program;

	array_for_each(waking, &program->wakings) {
		struct step *step = &program->steps.items[waking->step];
		const struct masked_span *await =
			awaits_ending(&sharer->awaits[waking->thread], waking->from, waking->to);
		uint64_t mask = await ? await->mask : 0;

		if (step->operation == OP_DELAY)
			step->operand =
				number_of(sharer, mask | program->masks.items[step->operand]);
		else if (program->masks.count < MAX_STEP_MASKS)
			step->mask = number_of(sharer, mask);
	}
}

void work_share_out(struct program *program, const struct waits *waits,
		    const struct thread_awaits *awaits, const uint64_t *bits)
{
	const struct filter everything = { .all_frames = true };
	struct walk *walk = walk_new(waits->trace, &everything, WALK_BY_THREAD);
	struct sharer sharer = { .program = program, .waits = waits, .awaits = awaits };

	walk_keep_frames(walk, sizeof(uint64_t));
	walk_keep_payments(walk);
	begin_thread(&sharer, 0);
	for (struct walk_batch batch; walk_next(walk, &batch);) {
		skip_to_thread(&sharer, (uint32_t)(batch.thread - waits->trace->threads.items));
		take_batch(&sharer, &batch, bits);
	}
	skip_to_thread(&sharer, UINT32_MAX);
	array_last(&program->steps)->first_piece = (uint32_t)program->pieces.count;
	walk_end(walk, &waits->trace->gaps);
	shorten_awaits(&sharer);
	intern_free(&sharer.numbers);
	free(sharer.shares.items);
	free(sharer.used.items);
}
