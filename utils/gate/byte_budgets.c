#include "utils/gate/byte_budgets.h"

#include "utils/format/select.h"
#include "utils/gate/meters.h"
#include "utils/gate/normalize.h"
#include "utils/trace/logical.h"

struct gauge {
	const struct budget *budget;
	uint32_t pattern; /* these two are numbers in meters.h */
	uint32_t scope;
	uint32_t outermost; /* the function of the first of the `open` frames that match */
	size_t open;
	uint64_t bytes;		/* so far, inside such frames */
	ARRAY(uint64_t) starts; /* `bytes` as each open frame of the scope began */
	uint64_t *by_function;	/* `bytes`, by `outermost` */

	uint64_t worst; /* of one call of the scope, and that call's function */
	uint32_t worst_scope;
};

struct gauging {
	struct meters meters;
	ARRAY(struct gauge) gauges;
	uint8_t *marks;	 /* by function; see filter.h */
	size_t excluded; /* how many frames are open from one that -N leaves out */
};

static bool includes(const number_array *patterns, uint32_t pattern)
{
	array_for_each(other, patterns)
		if (*other == pattern)
			return true;
	return false;
}

static void enter(struct gauge *gauge, const struct concern *concern, uint32_t function)
{
	if (includes(&concern->callees, gauge->pattern) && !gauge->open++)
		gauge->outermost = function;
	if (includes(&concern->scopes, gauge->scope))
		*array_add(&gauge->starts) = gauge->bytes;
}

static void leave(struct gauge *gauge, const struct concern *concern, uint32_t function,
		  const struct heap_sums *self)
{
	uint64_t bytes = gauge->open ? heap_sums_weigh(self, gauge->budget->weight) : 0;

	gauge->bytes += bytes;
	if (!gauge->scope || gauge->starts.count)
		gauge->by_function[gauge->outermost] += bytes;
	gauge->open -= includes(&concern->callees, gauge->pattern);
	if (!includes(&concern->scopes, gauge->scope))
		return;

	uint64_t spent = gauge->bytes - gauge->starts.items[--gauge->starts.count];

	if (spent > gauge->worst) {
		gauge->worst = spent;
		gauge->worst_scope = function;
	}
}

static void take(struct gauging *gauging, const struct walk_batch *batch,
		 const struct walk_event *event)
{
	if (gauging->excluded || (gauging->marks[event->function] & SELECT_NOT)) {
		gauging->excluded += event->flags & WALK_EXIT ? -1 : 1;
		return;
	}

	const struct concern *concern = meters_concern(&gauging->meters, event->function);
	struct heap_sums self = walk_heap(batch, event).self;

	meters_see(&gauging->meters, event->function);
	array_for_each(gauge, &gauging->gauges) {
		if (event->flags & WALK_EXIT)
			leave(gauge, concern, event->function, &self);
		else
			enter(gauge, concern, event->function);
	}
}

static void judge(const struct meters *meters, const struct gauge *gauge)
{
	const struct trace *trace = meters->trace;
	const struct function *functions = trace->functions.items;
	uint64_t bytes = gauge->scope ? gauge->worst : gauge->bytes;
	size_t most = 0;

	if (bytes <= gauge->budget->limit)
		return;
	for (size_t i = 1; i < trace->functions.count; i++)
		most = gauge->by_function[i] > gauge->by_function[most] ? i : most;

	const uintptr_t key[] = { (uintptr_t)gauge->budget, NO_FUNCTION };
	struct overrun *overrun = map_at(&meters->spending->overruns, key, sizeof(key));
	struct comparison *comparison = meters->comparison;

	if (bytes <= overrun->calls)
		return;
	*overrun = (struct overrun){
		gauge->budget,
		gauge->scope ? normalize_function(comparison, AFTER, trace,
						  &functions[gauge->worst_scope])
			     : NO_FUNCTION,
		bytes,
		.source = normalize_source(comparison, trace, &functions[most]),
	};
	call_path_prepend(&overrun->path,
			  normalize_function(comparison, AFTER, trace, &functions[most]));
}

void byte_budgets_collect(struct spending *spending, const struct rules *rules,
			  struct comparison *comparison, struct trace *trace,
			  const struct filter *filter)
{
	struct gauging gauging = { .marks = filter_mark_functions(filter, trace) };
	struct filter of_walk = *filter;
	struct error unused;

	meters_init(&gauging.meters, spending, rules, comparison, trace);
	array_for_each(budget, &rules->budgets)
		if (budget->weight != WEIGHT_TIME)
			*array_add(&gauging.gauges) = (struct gauge){
				budget,
				meters_number(&gauging.meters, budget->pattern),
				meters_number(&gauging.meters, budget->under),
				.by_function =
					memory_zeroed(trace->functions.count, sizeof(uint64_t)),
			};

	/* The walk would give the bytes of what -N leaves out to its caller. */
	of_walk.exclude.count = 0;
	of_walk.all_frames |= filter->exclude.count > 0;
	of_walk.awaits |= logical_is_of_use(trace) && logical_load(trace, &unused);

	struct walk *walk = walk_new(trace, &of_walk, WALK_BY_THREAD);

	walk_keep_heap(walk);
	for (struct walk_batch batch; walk_next(walk, &batch);)
		walk_for_each(event, &batch)
			take(&gauging, &batch, event);
	walk_end(walk, &trace->gaps);
	array_for_each(gauge, &gauging.gauges) {
		judge(&gauging.meters, gauge);
		free(gauge->starts.items);
		free(gauge->by_function);
	}
	free(gauging.gauges.items);
	free(gauging.marks);
	meters_end(&gauging.meters);
}
