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
