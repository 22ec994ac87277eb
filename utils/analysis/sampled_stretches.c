#include "utils/analysis/sampled_stretches.h"

#include <sys/param.h>

#include "utils/format/search.h"

struct frame {
	uint64_t since; /* when it was last the innermost */
	const struct thread *runner;
	uint32_t function;
	uint32_t site;
	uint32_t path; /* TREE_ROOT until a stretch needs it */
};

struct finder {
	const struct sampled *sampled;
	const struct trace *trace;
	struct tree *paths;
	sampled_stretch_array found;

	/* This process has no sample from the first time to just before the second. */
	uint32_t process;
	uint64_t quiet_from;
	uint64_t quiet_until;
};

static size_t find_sample(const struct finder *finder, uint64_t time)
{
	const struct sample *samples = finder->sampled->samples.items;

	return search_first(i, 0, finder->sampled->samples.count,
			    samples[i].process != finder->process
				    ? samples[i].process > finder->process
				    : samples[i].time >= time);
}

static uint32_t find_path(struct finder *finder, struct frame *frame, uint32_t depth)
{
	struct frame *at = frame;

	while (!at->path && at >= frame - depth)
		at--;
	while (at++ < frame)
		at->path = tree_child_at(finder->paths, at[-1].path, at->function, at->site);
	return frame->path;
}

static void look_for_samples(struct finder *finder, struct frame *frame, uint32_t depth,
			     uint64_t until)
{
	const struct sample *samples = finder->sampled->samples.items;

	finder->process = frame->runner->of_process.number;

	/* Samples from before the first event, as of an interpreter's start-up, have its time. */
	uint64_t since = MAX(frame->since, frame->runner->recording->delay + 1);
	size_t first = find_sample(finder, since), end = find_sample(finder, until);
	bool has_next =
		end < finder->sampled->samples.count && samples[end].process == finder->process;

	finder->quiet_from = until;
	finder->quiet_until = has_next ? samples[end].time : UINT64_MAX;

	/* While a coroutine awaits, its thread works for others. */
	if (first < end &&
	    finder->trace->functions.items[frame->function].kind != FUNCTION_KIND_AWAIT)
		*array_add(&finder->found) = (struct sampled_stretch){
			until - frame->since,
			(uint32_t)(frame->runner - finder->trace->threads.items),
			find_path(finder, frame, depth),
			first,
			end,
		};
}

static inline void end_stretch(struct finder *finder, struct frame *frame, uint32_t depth,
			       uint64_t until)
{
	if (until > frame->since &&
	    (until > finder->quiet_until || frame->since < finder->quiet_from ||
	     frame->runner->of_process.number != finder->process))
		look_for_samples(finder, frame, depth, until);
}

/* In the logical tree, a frame's caller may be in another thread, and time may go back. */
static void follow(struct finder *finder, const struct walk_batch *batch, bool is_by_site)
{
	walk_for_each(event, batch) {
		struct frame *frame = walk_frame(struct frame, batch, event);
		bool is_inside = frame[-1].runner == batch->runner;

		if (event->flags & WALK_EXIT) {
			end_stretch(finder, frame, event->depth, event->time);
			if (is_inside)
				frame[-1].since = MAX(frame[-1].since, event->time);
			continue;
		}
		if (is_inside)
			end_stretch(finder, frame - 1, event->depth - 1, event->time);
		*frame = (struct frame){ event->time, batch->runner, event->function,
					 is_by_site ? event->site : 0, TREE_ROOT };
	}
}

sampled_stretch_array sampled_stretches_find(const struct sampled *sampled, struct trace *trace,
					     const struct filter *filter, struct tree *paths,
					     bool is_by_site)
{
	struct finder finder = { sampled, trace, .paths = paths };
	struct walk *walk = walk_new(trace, filter, WALK_BY_THREAD);

	walk_keep_frames(walk, sizeof(struct frame));
	for (struct walk_batch batch; walk_next(walk, &batch);)
		follow(&finder, &batch, is_by_site);
	walk_end(walk, &trace->gaps);
	return finder.found;
}
