#include "utils/page/profile.h"

#include "utils/analysis/shown_waits.h"
#include "utils/trace/lanes.h"
#include "utils/trace/thread_names.h"

void profile_collect(struct profile *profile, struct trace *trace, const struct filter *filter,
		     const struct waits *waits)
{
	*profile = (struct profile){
		.trace = trace,
		.waits = waits,
		.entries = memory_zeroed(trace->functions.count, sizeof(*profile->entries)),
		.rows = memory_zeroed(trace->functions.count, sizeof(*profile->rows)),
	};
	lanes_load(trace);
	thread_names_load(trace);
	stats_collect(&profile->stats, trace, filter, STATS_BY_FUNCTION, waits);
	profile->times =
		times_of(trace, filter->is_net, profile->stats.total, profile->stats.tracer);
	tree_init(&profile->tree);

	struct walk *walk = walk_new(trace, filter, WALK_BY_THREAD);

	walk_keep_marks(walk);
	shown_waits_keep(walk, waits);
	for (struct walk_batch batch; walk_next(walk, &batch);) {
		tree_add(&profile->tree, &batch);
		tracks_add(&profile->tracks, trace, &batch);
	}
	walk_end(walk, &trace->gaps);
}

void profile_free(struct profile *profile)
{
	stats_free(&profile->stats);
	tree_free(&profile->tree);
	tracks_free(&profile->tracks);
	free(profile->entries);
	free(profile->rows);
}

struct cell profile_rough_cell(const struct profile *profile, const struct counts *counts,
			       const struct profile *before, const struct counts *earlier)
{
	const struct times *times = &profile->times;
	struct compared_time total = { times, counts->total, counts->tracer };
	struct compared_time self = { times, counts->self, counts->self_tracer };
	unsigned bits = times_is_rough(times, total.time, total.tracer) |
			times_is_rough(times, self.time, self.tracer) << 1;

	if (before) {
		struct compared_time total_before = { &before->times, earlier->total,
						      earlier->tracer };
		struct compared_time self_before = { &before->times, earlier->self,
						     earlier->self_tracer };

		bits |= times_change_is_rough(total_before, total) << 2 |
			times_change_is_rough(self_before, self) << 3;
	}
	return NUMBER("rough", bits);
}
