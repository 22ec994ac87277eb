#include "utils/page/profile.h"

#include "utils/analysis/elapsed.h"
#include "utils/analysis/sampled.h"
#include "utils/analysis/shown_waits.h"
#include "utils/trace/lanes.h"
#include "utils/trace/thread_names.h"

void profile_collect(struct profile *profile, struct trace *trace, const struct filter *filter,
		     const struct waits *waits)
{
	*profile = (struct profile){
		.trace = trace,
		.waits = waits,
		.idle_selves = memory_zeroed(trace->functions.count, sizeof(*profile->idle_selves)),
		.entries = memory_zeroed(trace->functions.count, sizeof(*profile->entries)),
		.rows = memory_zeroed(trace->functions.count, sizeof(*profile->rows)),
	};
	for (size_t i = 0; i < trace->functions.count; i++)
		profile->entries[i] = PROFILE_NO_ENTRY;
	lanes_load(trace);
	thread_names_load(trace);
	stats_collect_with_bytes(&profile->stats, trace, filter, STATS_BY_FUNCTION, waits);
	elapsed_add(&profile->stats, trace, filter);
	profile->tracks.is_logical = filter->awaits && trace->await_function;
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
	free(sampled_graft(&profile->tree, trace, filter, false));
	idle_find(&profile->idle, &profile->tree, trace);
	for (size_t i = 1; i < profile->tree.nodes.count; i++) {
		const struct tree_node *node = &profile->tree.nodes.items[i];

		profile->idle_selves[node->function] += profile->idle.nodes[i].self;
	}
}

void profile_free(struct profile *profile)
{
	stats_free(&profile->stats);
	tree_free(&profile->tree);
	idle_free(&profile->idle);
	free(profile->idle_selves);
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
