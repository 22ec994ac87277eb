#include "utils/analysis/balance.h"

#include <fnmatch.h>
#include <sys/param.h>

#include "utils/analysis/blocking.h"
#include "utils/trace/parts.h"
#include "utils/trace/places.h"

/* A straggler's extra work is at least this long, and these percentages of the usual work and of
 * its own time. */
#define LEAST_EXTRA UINT64_C(10000000)
#define SHARE_OF_USUAL 20
#define SHARE_OF_TOTAL 5

enum role {
	ROLE_WORK,
	ROLE_EXCHANGE, /* a call of a library through which ranks talk */
	ROLE_BLOCKING, /* waits for something else, which may be another rank */
	ROLE_IMPORT,
	ROLES
};

static const char *const exchanges[] = {
	"mpi4py.*",   "MPI_*",	"PMPI_*", "mpi_*_",	"shmem_*",
	"nccl[A-Z]*", "nccl:*", "gloo:*", "*c10d[.:]*", "horovod.*.mpi_ops.*",
};

struct thread_times {
	uint32_t thread;
	uint64_t of[ROLES];
};

struct function_time {
	uint32_t rank;
	uint32_t function;
	uint64_t total;
};

struct function_state {
	uint64_t total;
	uint32_t open;
};

struct part {
	struct balance *balance;
	bool is_whole;
	const struct thread *thread; /* the one that is being read */
	uint32_t open[ROLES];
	struct function_state *functions;
	number_array touched; /* the functions that have a total */

	ARRAY(struct thread_times) threads; /* one may be here several times */
	ARRAY(struct function_time) times;  /* the whole puts these straight into its ranks */
};

static enum role role_of(const struct function *function, enum blocking_role blocking)
{
	if (function->is_import)
		return ROLE_IMPORT;
	for (size_t i = 0; i < COUNT_OF(exchanges); i++)
		if (fnmatch(exchanges[i], function->name, 0) == 0)
			return ROLE_EXCHANGE;
	return blocking_blocks(blocking) && blocking != BLOCKING_SLEEP &&
			       !blocking_is_trip(blocking)
		       ? ROLE_BLOCKING
		       : ROLE_WORK;
}

static uint8_t *find_roles(const struct trace *trace)
{
	uint8_t *roles = blocking_find_roles(trace);

	for (size_t i = 0; i < trace->functions.count; i++)
		roles[i] = (uint8_t)role_of(&trace->functions.items[i], roles[i]);
	roles[FUNCTION_IMPORT] = ROLE_IMPORT;
	return roles;
}

static struct balance_rank *rank_at(struct balance *balance, uint32_t number)
{
	struct balance_rank *rank = map_at(&balance->ranks, &number, sizeof(number));

	rank->rank = number;
	if (!rank->totals)
		rank->totals = memory_zeroed(balance->trace->functions.count, sizeof(uint64_t));
	return rank;
}

static void *new_part(const void *context)
{
	struct part *part = memory_zeroed(1, sizeof(*part));

	part->balance = (struct balance *)context;
	part->functions =
		memory_zeroed(part->balance->trace->functions.count, sizeof(*part->functions));
	return part;
}

static void free_part(void *argument)
{
	struct part *part = argument;

	free(part->functions);
	free(part->touched.items);
	free(part->threads.items);
	free(part->times.items);
	free(part);
}

static size_t count_times(const void *part)
{
	return ((const struct part *)part)->times.count;
}

/* Gives `to` the totals of the thread that `from` has been reading. */
static void pass_totals(struct part *to, const struct part *from)
{
	if (!from->touched.count)
		return;

	uint32_t rank = from->thread->process->rank;
	uint64_t *totals = to->is_whole ? rank_at(to->balance, rank)->totals : NULL;

	array_for_each(function, &from->touched) {
		uint64_t total = from->functions[*function].total;

		if (totals)
			totals[*function] += total;
		else
			*array_add(&to->times) = (struct function_time){ rank, *function, total };
	}
}

static void end_thread(struct part *part)
{
	pass_totals(part, part);
	array_for_each(function, &part->touched)
		part->functions[*function].total = 0;
	part->touched.count = 0;
	part->thread = NULL;
}

static enum role role_now(const struct part *part)
{
	return part->open[ROLE_IMPORT]	   ? ROLE_IMPORT
	       : part->open[ROLE_EXCHANGE] ? ROLE_EXCHANGE
	       : part->open[ROLE_BLOCKING] ? ROLE_BLOCKING
					   : ROLE_WORK;
}

static void add_batch(void *argument, const struct walk_batch *batch)
{
	struct part *part = argument;
	const uint8_t *roles = part->balance->roles;

	if (!thread_has_rank(batch->thread))
		return;
	if (batch->thread != part->thread) {
		end_thread(part);
		part->thread = batch->thread;
		array_add(&part->threads)->thread =
			(uint32_t)(batch->thread - part->balance->trace->threads.items);
	}

	uint64_t *times = array_last(&part->threads)->of;

	walk_for_each(event, batch) {
		struct function_state *function = &part->functions[event->function];

		if (!(event->flags & WALK_EXIT)) {
			function->open++;
			part->open[roles[event->function]]++;
			continue;
		}
		times[role_now(part)] += event->self;
		part->open[roles[event->function]]--;
		if (--function->open || !event->duration)
			continue;
		if (!function->total)
			*array_add(&part->touched) = event->function;
		function->total += event->duration;
	}
}

static void merge_part(void *into, const void *from)
{
	struct part *whole = into;
	const struct part *part = from;

	end_thread(whole);
	pass_totals(whole, part);
	array_for_each(time, &part->times)
		rank_at(whole->balance, time->rank)->totals[time->function] += time->total;
	array_for_each(times, &part->threads)
		*array_add(&whole->threads) = *times;
}

/*
 * Where ranks talk through a known library, the thread that does so most speaks for its rank.
 * Otherwise, as in a pool of workers, all threads count, and any call that blocks is a wait.
 */
static void add_up_ranks(struct balance *balance, const struct part *whole)
{
	AUTO_FREE_MAP MAP(struct thread_times) sums = { 0 };

	array_for_each(times, &whole->threads) {
		struct thread_times *sum = map_at(&sums, &times->thread, sizeof(times->thread));

		sum->thread = times->thread;
		for (size_t role = 0; role < ROLES; role++)
			sum->of[role] += times->of[role];
		balance->has_exchanges |= times->of[ROLE_EXCHANGE] > 0;
	}
	array_for_each(sum, &sums) {
		const struct thread *thread = &balance->trace->threads.items[sum->thread];
		struct balance_rank *rank = rank_at(balance, thread->process->rank);

		if (!balance->has_exchanges) {
			rank->thread = thread;
			rank->waiting += sum->of[ROLE_BLOCKING];
			rank->work += sum->of[ROLE_WORK];
		} else if (!rank->thread || sum->of[ROLE_EXCHANGE] > rank->waiting) {
			rank->thread = thread;
			rank->waiting = sum->of[ROLE_EXCHANGE];
			rank->work = sum->of[ROLE_WORK] + sum->of[ROLE_BLOCKING];
		}
	}
}

static void find_spreads(struct balance *balance)
{
	size_t count = balance->trace->functions.count;

	balance->spreads = memory_zeroed(count, sizeof(*balance->spreads));
	array_for_each(rank, &balance->ranks) {
		for (size_t i = 0; i < count; i++) {
			struct balance_spread *spread = &balance->spreads[i];
			uint64_t total = rank->totals[i];

			spread->least =
				rank == balance->ranks.items ? total : MIN(spread->least, total);
			spread->mean += total;
			spread->ranks += total > 0;
			if (total > spread->most) {
				spread->most = total;
				spread->slowest = rank;
			}
		}
	}
	for (size_t i = 0; i < count; i++)
		balance->spreads[i].mean /= balance->ranks.count;
}

void balance_collect(struct balance *balance, struct trace *trace, const struct filter *filter)
{
	const struct parts_consumer consumer = {
		.new_sum = new_part,
		.add = add_batch,
		.merge = merge_part,
		.count_items = count_times,
		.free_sum = free_part,
		.context = balance,
	};

	*balance = (struct balance){ .trace = trace };
	if (!places_have_ranks(trace))
		return;
	balance->roles = find_roles(trace);

	struct part *whole = new_part(balance);

	whole->is_whole = true;
	parts_add_up(trace, filter, &consumer, whole);
	end_thread(whole);
	add_up_ranks(balance, whole);
	free_part(whole);
	if (balance->ranks.count > 1)
		find_spreads(balance);
}

const struct balance_rank *balance_find(const struct balance *balance, uint32_t rank)
{
	return map_find(&balance->ranks, &rank, sizeof(rank));
}

/* Of the functions that have half of the extra time: the innermost, and the project's if any is. */
static void blame(const struct balance *balance, struct straggler *straggler)
{
	const struct function *functions = balance->trace->functions.items;
	const uint64_t *totals = straggler->rank->totals;
	uint64_t extra = straggler->rank->work - straggler->usual;
	size_t count = balance->ranks.count;

	for (uint32_t i = FUNCTION_IMPORT + 1; i < balance->trace->functions.count; i++) {
		uint64_t sum = balance->spreads[i].mean * count;
		uint64_t usual = (sum - MIN(sum, totals[i])) / (count - 1);
		uint32_t best = straggler->function;
		int order = ORDER(functions[i].is_own, functions[best].is_own);

		if (totals[i] < usual + extra / 2 || balance->roles[i] == ROLE_EXCHANGE ||
		    balance->roles[i] == ROLE_IMPORT)
			continue;
		if (!best || (order ? order > 0 : totals[i] < totals[best])) {
			straggler->function = i;
			straggler->usual_in_function = usual;
		}
	}
}

bool balance_find_straggler(const struct balance *balance, struct straggler *straggler)
{
	const struct balance_rank *slowest = balance->ranks.items;
	AUTO_FREE ARRAY(uint64_t) work = { 0 };
	AUTO_FREE ARRAY(uint64_t) waiting = { 0 };

	if (!balance->spreads)
		return false;
	array_for_each(rank, &balance->ranks)
		slowest = rank->work > slowest->work ? rank : slowest;
	array_for_each(rank, &balance->ranks) {
		if (rank == slowest)
			continue;
		*array_add(&work) = rank->work;
		*array_add(&waiting) = rank->waiting;
	}
	if (!work.count)
		return false;
	array_sort(&work, compare_numbers);
	array_sort(&waiting, compare_numbers);
	*straggler = (struct straggler){ slowest, work.items[(work.count - 1) / 2],
					 .waiting = waiting.items[waiting.count / 2] };

	uint64_t extra = slowest->work - straggler->usual;
	uint64_t total = slowest->work + (balance->has_exchanges ? slowest->waiting : 0);

	if (extra < LEAST_EXTRA || extra < straggler->usual / 100 * SHARE_OF_USUAL ||
	    extra < total / 100 * SHARE_OF_TOTAL)
		return false;
	blame(balance, straggler);
	return true;
}

void balance_free(struct balance *balance)
{
	array_for_each(rank, &balance->ranks)
		free(rank->totals);
	map_free(&balance->ranks);
	free(balance->spreads);
	free(balance->roles);
}
