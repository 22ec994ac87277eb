#include "utils/analysis/slowest.h"

#include <sys/param.h>

#include "utils/base/map.h"

#define MAX_SAMPLE 4096u

/* What is kept for each wanted function. */
struct tally {
	uint32_t open;
	uint64_t calls;
	uint64_t dropped;
	unsigned shift; /* the sample has one call in 2 to this power */
	ARRAY(struct sampled_call) sample;
};

struct frame {
	struct call_id id;
	bool counts;
};

struct search {
	struct slowest *slowest;
	const struct trace *trace;
	size_t top;
	uint64_t least; /* that a call needs to be among the slowest */
	struct tally *tallies;
	MAP(uint32_t) twins;
};

static int compare_slow(const void *left, const void *right)
{
	const struct slow_call *a = left, *b = right;

	return a->elapsed != b->elapsed ? ORDER(b->elapsed, a->elapsed)
					: ORDER(a->id.start, b->id.start);
}

static void keep_slowest(struct search *search)
{
	struct slowest *slowest = search->slowest;

	array_sort(&slowest->calls, compare_slow);
	while (slowest->calls.count > search->top) {
		free(slowest->calls.items[--slowest->calls.count].values.arguments.items);
		search->least = array_last(&slowest->calls)->elapsed;
	}
}

static void add_to_sample(struct tally *tally, uint64_t elapsed)
{
	if ((tally->calls + tally->dropped) % ((uint64_t)1 << tally->shift))
		return;
	*array_add(&tally->sample) = (struct sampled_call){ elapsed, tally->calls };
	if (tally->sample.count < MAX_SAMPLE)
		return;
	tally->shift++;
	tally->sample.count /= 2;
	for (size_t i = 0; i < tally->sample.count; i++)
		tally->sample.items[i] = tally->sample.items[2 * i];
}

static void take_entry(struct search *search, const struct walk_batch *batch,
		       const struct walk_event *event)
{
	struct frame *frame = walk_frame(struct frame, batch, event);
	uint32_t thread = (uint32_t)(batch->runner - search->trace->threads.items);
	const uint64_t key[] = { event->time, (uint64_t)thread << 32 | event->function };

	*frame = (struct frame){ { thread, event->function, event->time, 0 },
				 slowest_counts(event, search->tallies[event->function].open) };
	search->tallies[event->function].open += frame->counts;
	if (search->trace->sampling.period && !(event->flags & WALK_NOT_A_CALL))
		frame->id.twin = (*map_at(&search->twins, key, sizeof(key)))++;
}

static void take_exit(struct search *search, const struct walk_batch *batch,
		      const struct walk_event *event)
{
	const struct frame *frame = walk_frame(struct frame, batch, event);
	const struct values *values = walk_values(batch, event);
	struct tally *tally = &search->tallies[event->function];
	struct slowest *slowest = search->slowest;

	if (!frame->counts)
		return;
	if (event->duration >= search->least) {
		struct slow_call *call = array_add(&slowest->calls);

		*call = (struct slow_call){ frame->id, event->duration, event->tracer, tally->calls,
					    .flags = event->flags };
		if (values)
			array_append(&call->values.arguments, values->arguments.items,
				     values->arguments.count);
		if (slowest->calls.count / 2 > search->top)
			keep_slowest(search);
	}
	add_to_sample(tally, event->duration);
	tally->open--;
	tally->calls++;
	slowest->count++;
	slowest->total += event->duration;
	slowest->tracer += event->tracer;
}

/* A call that --keep-slow has dropped still counts, and so does its time. */
static void take_stand_in(struct search *search, const struct walk_event *exit, uint32_t function)
{
	struct tally *tally = &search->tallies[function];

	if (!slowest_counts(exit, tally->open))
		return;
	add_to_sample(tally, exit->duration);
	tally->dropped++;
	search->slowest->dropped++;
	search->slowest->count++;
}

/* For each stand-in of a wanted function: that function. Malloc'd. */
static uint32_t *find_originals(const struct trace *trace, const bool *is_wanted)
{
	uint32_t *originals = memory_zeroed(trace->functions.count, sizeof(*originals));

	for (uint32_t i = 0; i < trace->functions.count; i++)
		if (is_wanted[i] && trace->functions.items[i].stand_in)
			originals[trace->functions.items[i].stand_in] = i;
	return originals;
}

static void find_typical(struct slowest *slowest, struct tally *tally)
{
	size_t count = tally->sample.count;

	array_sort_by(&tally->sample, elapsed);
	slowest->peers = tally->calls + tally->dropped;
	slowest->dropped_peers = tally->dropped;
	slowest->median = tally->sample.items[(count - 1) / 2].elapsed;
	for (size_t i = count / 4; !tally->dropped && i < count - count / 4; i++)
		if (tally->sample.items[i].ordinal != slowest->calls.items->ordinal)
			*array_add(&slowest->typical) = tally->sample.items[i];
	array_sort_by(&slowest->typical, ordinal);
}

void slowest_collect(struct slowest *slowest, struct trace *trace, const struct filter *filter,
		     const bool *is_wanted, size_t top)
{
	struct walk *walk = walk_new(trace, filter, WALK_BY_THREAD);
	AUTO_FREE uint32_t *originals = find_originals(trace, is_wanted);
	struct search search = {
		.slowest = slowest,
		.trace = trace,
		.top = MAX(top, 1),
		.tallies = memory_zeroed(trace->functions.count, sizeof(struct tally)),
	};

	walk_keep_values(walk);
	walk_keep_frames(walk, sizeof(struct frame));
	for (struct walk_batch batch; walk_next(walk, &batch);)
		walk_for_each(event, &batch) {
			uint32_t original = originals[event->function];

			if (original && (event->flags & WALK_EXIT))
				take_stand_in(&search, event, original);
			else if (!original && is_wanted[event->function])
				(event->flags & WALK_EXIT ? take_exit : take_entry)(&search, &batch,
										    event);
		}
	walk_end(walk, &trace->gaps);
	keep_slowest(&search);
	if (slowest->calls.count)
		find_typical(slowest, &search.tallies[slowest->calls.items->id.function]);
	for (size_t i = 0; i < trace->functions.count; i++)
		free(search.tallies[i].sample.items);
	free(search.tallies);
	map_free(&search.twins);
}

void slowest_free(struct slowest *slowest)
{
	array_for_each(call, &slowest->calls)
		free(call->values.arguments.items);
	free(slowest->calls.items);
	free(slowest->typical.items);
}
