#include "utils/analysis/elapsed.h"

#include <sys/param.h>

#include "utils/trace/logical.h"

struct sums {
	struct stats *stats;
	ARRAY(struct stats_row *) rows; /* by place */
};

uint64_t elapsed_net(const struct suspended_call *call, const struct counts *row)
{
	unsigned __int128 running = call->elapsed - MIN(call->suspended, call->elapsed);
	unsigned __int128 recorded = (unsigned __int128)row->total + row->tracer;

	return call->elapsed - (row->tracer ? (uint64_t)(running * row->tracer / recorded) : 0);
}

static void add_call(void *context, const struct suspended_call *call)
{
	const struct sums *sums = context;
	uint32_t place = sums->stats->places[call->function];
	struct stats_row *row = place < sums->rows.count ? sums->rows.items[place] : NULL;

	if (!row)
		return;

	uint64_t elapsed = sums->stats->is_net ? elapsed_net(call, &row->counts) : call->elapsed;

	row->elapsed += call->is_outermost ? call->suspended : 0;
	if (call->is_whole)
		row->max_elapsed = MAX(row->max_elapsed, elapsed);
}

void elapsed_add(struct stats *stats, struct trace *trace, const struct filter *filter)
{
	/* In the logical tree, a call's time is its elapsed time already. */
	bool lacks_pauses = logical_has_suspensions(trace) && !filter->awaits;
	struct sums sums = { .stats = stats };

	stats->has_awaits = filter->awaits;
	stats->has_elapsed =
		!lacks_pauses || (!trace->runs_dropped_by && !filter->targets.count &&
				  (stats->places || stats_are_by_thread(stats->group)));
	array_for_each(row, &stats->rows) {
		*array_at(&sums.rows, row->place) = row;
		if (row->lane && lacks_pauses)
			row->max_elapsed = row->elapsed = row->total + row->suspended;
	}
	stats->suspensions = (struct suspensions){
		.add = lacks_pauses && stats->places && stats->has_elapsed ? add_call : NULL,
		.context = &sums,
		.groups = stats->places,
	};
	suspensions_find(&stats->suspensions, trace, filter);
	stats->suspensions.context = NULL;
	free(sums.rows.items);
}
