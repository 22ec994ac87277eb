#include "utils/whatif/simulate.h"

#include <math.h>

#define NOBODY UINT32_MAX

struct strand {
	double left; /* of its step's work, or NAN before that is known */
	uint32_t step;
	uint32_t next;	  /* in the line that it waits in */
	uint32_t version; /* an entry in a heap with another is void */
	uint32_t gil;	  /* that it has, numbered as in a step */
	uint32_t home;	  /* of a pool's worker: its own process's GIL, whoever's job it does */
	uint32_t mutexes; /* that it holds */
	bool is_running;
};

struct lock {
	uint32_t users;
	uint32_t first; /* its line */
	uint32_t last;
	uint32_t version; /* as a strand's */
	uint32_t holder;  /* these two for a GIL */
	bool is_demanded;
	bool is_listed;
	uint32_t length; /* of its line */
	uint32_t round;	 /* of a loop: how many in its line go before the next poll */
};

struct entry {
	double key;
	uint32_t owner; /* a strand, or their count plus 1 plus a GIL or a loop */
	uint32_t version;
};

typedef ARRAY(struct entry) heap;

struct mark {
	double time; /* negative until it is passed */
	uint32_t waiters;
};

struct simulation {
	const struct program *program;
	const struct scenario *scenario;
	struct strand *strands;
	struct lock *locks;
	struct mark *marks;	/* by step */
	uint32_t *jobs_taken;	/* by pool */
	number_array contended; /* locks that have had a line */
	heap timers;		/* by time */
	heap runners;		/* by the `progress` at which their work is done */
	size_t running;
	size_t alive;
	bool is_starting; /* not every strand has had its first turn */
	double now;
	double progress; /* the work that one which had always been running would have done */
};

static bool precedes(const struct entry *a, const struct entry *b)
{
	return a->key < b->key || (a->key == b->key && a->owner < b->owner);
}

static void push(heap *entries, struct entry entry)
{
	size_t at = entries->count;

	array_add(entries);
	for (; at && precedes(&entry, &entries->items[(at - 1) / 2]); at = (at - 1) / 2)
		entries->items[at] = entries->items[(at - 1) / 2];
	entries->items[at] = entry;
}

static struct entry pop(heap *entries)
{
	struct entry *items = entries->items, top = items[0], last = items[--entries->count];
	size_t at = 0;

	for (size_t child = 1; child < entries->count; at = child, child = 2 * at + 1) {
		child += child + 1 < entries->count && precedes(&items[child + 1], &items[child]);
		if (!precedes(&items[child], &last))
			break;
		items[at] = items[child];
	}
	items[at] = last;
	return top;
}

static void wake_at(struct simulation *sim, uint32_t index, double time)
{
	push(&sim->timers, (struct entry){ time, index, sim->strands[index].version });
}

static void join_line(struct simulation *sim, struct lock *lock, uint32_t index)
{
	sim->strands[index].next = NOBODY;
	*(lock->first == NOBODY ? &lock->first : &sim->strands[lock->last].next) = index;
	lock->last = index;
	lock->length++;
}

static uint32_t leave_line(const struct simulation *sim, struct lock *lock)
{
	uint32_t index = lock->first;

	lock->first = sim->strands[index].next;
	lock->length--;
	return index;
}

static void demand_later(struct simulation *sim, uint32_t gil)
{
	push(&sim->timers,
	     (struct entry){ sim->now + (double)sim->program->locks.items[gil - 1].interval,
			     (uint32_t)sim->program->starts.count + gil,
			     sim->locks[gil - 1].version });
}

static bool take_gil(struct simulation *sim, uint32_t index, uint32_t gil)
{
	struct lock *lock = &sim->locks[gil - 1];

	if (lock->holder == NOBODY) {
		lock->holder = index;
		sim->strands[index].gil = gil;
		return true;
	}
	if (lock->first == NOBODY)
		demand_later(sim, gil);
	join_line(sim, lock, index);
	return false;
}

static void drop_gil(struct simulation *sim, struct strand *strand)
{
	uint32_t gil = strand->gil;

	if (!gil)
		return;

	struct lock *lock = &sim->locks[gil - 1];

	strand->gil = 0;
	lock->version++;
	lock->is_demanded = false;
	lock->holder = lock->first == NOBODY ? NOBODY : leave_line(sim, lock);
	if (lock->holder == NOBODY)
		return;
	sim->strands[lock->holder].gil = gil;
	wake_at(sim, lock->holder, sim->now + (double)sim->program->latency);
	if (lock->first != NOBODY)
		demand_later(sim, gil);
}

/* While a strand runs, `left` is the progress at which it will be done. */
static void demand_gil(struct simulation *sim, uint32_t gil)
{
	struct lock *lock = &sim->locks[gil - 1];
	uint32_t index = lock->holder;
	struct strand *strand = &sim->strands[index];

	lock->is_demanded = true;
	if (!strand->is_running || strand->mutexes)
		return;
	strand->is_running = false;
	strand->left -= sim->progress;
	strand->version++;
	sim->running--;
	drop_gil(sim, strand);
	take_gil(sim, index, gil);
}

static double work_of(const struct simulation *sim, const struct step *step)
{
	const struct piece *pieces = sim->program->pieces.items;
	double work = 0;

	for (uint32_t i = step->first_piece; i < step[1].first_piece; i++)
		work += pieces[i].work * sim->scenario->factors[pieces[i].mask] +
			(sim->scenario->keeps_cost ? pieces[i].cost : 0);
	return work;
}

/* True if it is done at once. */
static bool do_work(struct simulation *sim, uint32_t index, uint32_t gil)
{
	struct strand *strand = &sim->strands[index];
	double alone = sim->now + strand->left / fmin(sim->scenario->cores, 1);

	if (gil && strand->gil && !strand->mutexes && sim->locks[gil - 1].is_demanded)
		drop_gil(sim, strand);
	if (gil && !strand->gil && !take_gil(sim, index, gil))
		return false;
	if (!sim->is_starting && !sim->running &&
	    (!sim->timers.count || sim->timers.items[0].key >= alone)) {
		sim->now = alone;
		strand->left = 0;
		return true;
	}
	strand->is_running = true;
	strand->left += sim->progress;
	sim->running++;
	push(&sim->runners, (struct entry){ strand->left, index, strand->version });
	return false;
}

static void finish_step(struct strand *strand)
{
	strand->step++;
	strand->left = NAN;
}

static double delay_of(const struct simulation *sim, const struct step *step)
{
	return (double)step->delay * sim->scenario->factors[step->mask];
}

static void pass_mark(struct simulation *sim, struct mark *mark)
{
	mark->time = sim->now;
	for (uint32_t index = mark->waiters; index != NOBODY; index = sim->strands[index].next) {
		const struct step *step = &sim->program->steps.items[sim->strands[index].step];

		finish_step(&sim->strands[index]);
		wake_at(sim, index,
			sim->now + (step->operation == OP_AFTER ? delay_of(sim, step)
								: (double)sim->program->latency));
	}
}

static bool await_mark(struct simulation *sim, uint32_t index, const struct step *step)
{
	struct mark *mark = &sim->marks[step->operand];
	struct strand *strand = &sim->strands[index];

	if (mark->time >= 0 && mark->time + delay_of(sim, step) <= sim->now)
		return true;
	drop_gil(sim, strand);
	if (mark->time >= 0) {
		finish_step(strand);
		wake_at(sim, index, mark->time + delay_of(sim, step));
	} else {
		strand->next = mark->waiters;
		mark->waiters = index;
	}
	return false;
}

static void admit(struct simulation *sim, struct lock *lock)
{
	uint32_t index = leave_line(sim, lock);

	lock->users++;
	finish_step(&sim->strands[index]);
	wake_at(sim, index, sim->now);
}

/*
 * An event loop works in rounds. What timers and I/O make due waits in the line of the next lock,
 * and joins the loop's own between two rounds.
 */
static void turn_loop(struct simulation *sim, struct lock *loop)
{
	if (!loop->round) {
		while (loop[1].first != NOBODY)
			join_line(sim, loop, leave_line(sim, &loop[1]));
		loop->round = loop->length;
		loop->version++;
	}
	if (loop->round) {
		loop->round--;
		admit(sim, loop);
	}
}

static void enter_loop(struct simulation *sim, uint32_t index, const struct step *step)
{
	struct lock *loop = &sim->locks[step->operand];

	join_line(sim, &loop[step->operation == OP_POLL], index);
	if (!loop->users)
		push(&sim->timers,
		     (struct entry){ sim->now + (double)step->delay,
				     (uint32_t)sim->program->starts.count + 1 + step->operand,
				     loop->version });
}

static bool take_lock(struct simulation *sim, uint32_t index, uint32_t number)
{
	struct lock *lock = &sim->locks[number];
	const struct program_lock *kind = &sim->program->locks.items[number];

	if (lock->users < kind->capacity) {
		lock->users++;
		sim->strands[index].mutexes += kind->is_mutex;
		return true;
	}
	if (!kind->is_mutex)
		drop_gil(sim, &sim->strands[index]);
	join_line(sim, lock, index);
	if (!lock->is_listed)
		*array_add(&sim->contended) = number;
	lock->is_listed = true;
	return false;
}

/* Whoever comes while the waiter is waking takes the lock first. */
static void release_lock(struct simulation *sim, uint32_t number)
{
	struct lock *lock = &sim->locks[number];

	lock->users -= lock->users > 0;
	if (sim->program->locks.items[number].is_loop)
		turn_loop(sim, lock);
	else if (lock->first != NOBODY)
		wake_at(sim, leave_line(sim, lock), sim->now + (double)sim->program->latency);
}

static void pick_job(struct simulation *sim, struct strand *strand, const struct step *step)
{
	const number_array *jobs = &sim->program->pools.items[step->operand];

	strand->home = strand->home ? strand->home : step->gil;
	if (sim->jobs_taken[step->operand] < jobs->count)
		strand->step = jobs->items[sim->jobs_taken[step->operand]++];
}

/* True if the strand goes on at once. */
static bool operate(struct simulation *sim, uint32_t index, const struct step *step)
{
	struct strand *strand = &sim->strands[index];

	switch (step->operation) {
	case OP_PICK:
		pick_job(sim, strand, step);
		return true;
	case OP_AWAIT:
	case OP_AFTER:
		return await_mark(sim, index, step);
	case OP_DELAY:
		finish_step(strand);
		wake_at(sim, index,
			sim->now + (double)step->delay * sim->scenario->factors[step->operand]);
		return false;
	case OP_LOCK:
	case OP_POLL:
		if (!sim->program->locks.items[step->operand].is_loop)
			return take_lock(sim, index, step->operand);
		drop_gil(sim, strand);
		enter_loop(sim, index, step);
		return false;
	case OP_UNLOCK:
		strand->mutexes -=
			strand->mutexes && sim->program->locks.items[step->operand].is_mutex;
		release_lock(sim, step->operand);
		return true;
	case OP_MARK:
		pass_mark(sim, &sim->marks[strand->step]);
		return true;
	case OP_STOP:
		drop_gil(sim, strand);
		sim->alive--;
		return false;
	default:
		return true;
	}
}

static void resume(struct simulation *sim, uint32_t index)
{
	for (struct strand *strand = &sim->strands[index];; finish_step(strand)) {
		const struct step *step = &sim->program->steps.items[strand->step];
		uint32_t gil = step->gil && strand->home ? strand->home : step->gil;

		if (strand->gil != gil)
			drop_gil(sim, strand);
		if (isnan(strand->left))
			strand->left = work_of(sim, step);
		if ((strand->left > 0 && !do_work(sim, index, gil)) || !operate(sim, index, step))
			return;
	}
}

/* In another order, locks may deadlock where the recorded run did not. Then one gives way. */
static bool break_deadlock(struct simulation *sim)
{
	for (; sim->contended.count; sim->contended.count--) {
		struct lock *lock = &sim->locks[*array_last(&sim->contended)];

		if (lock->first != NOBODY) {
			admit(sim, lock);
			return true;
		}
		lock->is_listed = false;
	}
	return false;
}

/* False if nothing more can happen. */
static bool take_next_event(struct simulation *sim)
{
	uint32_t strands = (uint32_t)sim->program->starts.count;

	while (sim->runners.count &&
	       sim->runners.items[0].version != sim->strands[sim->runners.items[0].owner].version)
		pop(&sim->runners);
	if (!sim->runners.count && !sim->timers.count)
		return break_deadlock(sim);

	double speed = fmin(sim->scenario->cores / (double)(sim->running + !sim->running), 1);
	double done =
		sim->runners.count
			? sim->now + fmax(sim->runners.items[0].key - sim->progress, 0) / speed
			: INFINITY;
	bool is_timer = sim->timers.count && sim->timers.items[0].key < done;
	struct entry entry = pop(is_timer ? &sim->timers : &sim->runners);

	if (entry.owner > strands && entry.version != sim->locks[entry.owner - strands - 1].version)
		return true;

	double time = is_timer ? fmax(entry.key, sim->now) : done;

	sim->progress += (time - sim->now) * speed;
	sim->now = time;
	if (entry.owner > strands) {
		if (sim->program->locks.items[entry.owner - strands - 1].is_loop)
			turn_loop(sim, &sim->locks[entry.owner - strands - 1]);
		else
			demand_gil(sim, entry.owner - strands);
		return true;
	}
	if (!is_timer) {
		sim->strands[entry.owner].is_running = false;
		sim->strands[entry.owner].left = 0;
		sim->running--;
	}
	resume(sim, entry.owner);
	return true;
}

bool simulation_run(struct simulation *sim, const struct scenario *scenario)
{
	const struct program *program = sim->program;
	const struct mark *last = &sim->marks[program->last_step];

	sim->scenario = scenario;
	sim->now = sim->progress = 0;
	sim->timers.count = sim->runners.count = sim->contended.count = sim->running = 0;
	sim->alive = program->starts.count;
	memset(sim->jobs_taken, 0, program->pools.count * sizeof(*sim->jobs_taken));
	for (size_t i = 0; i < program->steps.count; i++)
		sim->marks[i] = (struct mark){ -1, NOBODY };
	for (size_t i = 0; i < program->locks.count; i++)
		sim->locks[i] = (struct lock){ .first = NOBODY, .holder = NOBODY };

	sim->is_starting = true;
	for (uint32_t i = 0; i < program->starts.count; i++) {
		sim->strands[i] = (struct strand){ .left = NAN, .step = program->starts.items[i] };
		resume(sim, i);
	}
	sim->is_starting = false;
	while ((scenario->runs_all || last->time < 0) && take_next_event(sim))
		;
	return scenario->runs_all ? !sim->alive : last->time >= 0;
}

double simulation_time_of(const struct simulation *sim, uint32_t mark)
{
	return sim->marks[mark].time < 0 ? sim->now : sim->marks[mark].time;
}

struct simulation *simulation_new(const struct program *program)
{
	struct simulation *sim = memory_zeroed(1, sizeof(*sim));

	sim->program = program;
	sim->strands = memory_zeroed(program->starts.count, sizeof(*sim->strands));
	sim->locks = memory_zeroed(program->locks.count, sizeof(*sim->locks));
	sim->marks = memory_zeroed(program->steps.count, sizeof(*sim->marks));
	sim->jobs_taken = memory_zeroed(program->pools.count, sizeof(*sim->jobs_taken));
	return sim;
}

void simulation_free(struct simulation *sim)
{
	free(sim->strands);
	free(sim->locks);
	free(sim->marks);
	free(sim->jobs_taken);
	free(sim->contended.items);
	free(sim->timers.items);
	free(sim->runners.items);
	free(sim);
}
