#include <sys/param.h>

#include "utils/analysis/sampled_stretches.h"
#include "utils/base/map.h"
#include "utils/format/select.h"

#define UNCLAIMED UINT32_MAX

/* What the filters make of a sample's host. */
struct claim {
	uint32_t distance; /* the hidden frames between the host and the anchor, or UNCLAIMED */
	uint32_t state;	   /* the anchor's; see select.h */
};

struct graft {
	const struct sampled *sampled;
	struct trace *trace;
	const struct filter *filter;
	struct tree *tree;
	uint8_t *marks;
	struct grafted *results; /* these two are by sample */
	struct claim *claims;

	/* The sampled frames before -t, beneath nodes whose `function` is their anchor. */
	struct tree draft;
	MAP(uint32_t) drafted;
};

static bool is_shown_as(const struct graft *graft, uint32_t function, uint32_t shown)
{
	return function == shown ||
	       (shown == FUNCTION_IMPORT && graft->trace->functions.items[function].is_import);
}

/* Frames that -N or -t has left out take their samples with them. Those of -H do not. */
static struct claim measure(const struct graft *graft, uint32_t context, uint32_t shown)
{
	const struct tree_node *nodes = graft->sampled->contexts.nodes.items;
	struct claim claim = { 0 };

	for (; context && !is_shown_as(graft, nodes[context].function, shown);
	     context = nodes[context].parent) {
		unsigned marks = graft->marks[nodes[context].function];

		claim.distance++;
		if ((marks & SELECT_NOT) || (graft->filter->threshold && !(marks & SELECT_HIDE)))
			claim.state = SELECT_MUTED;
	}
	claim.distance = context ? claim.distance : UNCLAIMED;

	/* In recursion, the frame that is shown may be a further one of the same function. */
	for (; context && graft->filter->exclude.count; context = nodes[context].parent)
		claim.state |=
			graft->marks[nodes[context].function] & SELECT_NOT ? SELECT_MUTED : 0;
	return claim;
}

/* With --awaits, an event loop's call and the task that runs in it both span the sample. */
static void claim_stretch(struct graft *graft, const struct sampled_stretch *stretch,
			  const struct tree_node *path, uint32_t anchor, uint32_t state)
{
	for (size_t i = stretch->first; i < stretch->end; i++) {
		const struct sample *sample = &graft->sampled->samples.items[i];

		if (sample->host != stretch->thread)
			continue;

		struct claim claim = measure(graft, sample->context, path->function);

		if (claim.distance >= graft->claims[i].distance)
			continue;
		graft->claims[i] = (struct claim){ claim.distance, claim.state | state };
		graft->results[i].anchor = anchor;
	}
}

static void find_anchors(struct graft *graft, bool is_by_site)
{
	AUTO(tree_free) struct tree paths = { 0 };

	tree_init(&paths);

	AUTO_FREE sampled_stretch_array stretches = sampled_stretches_find(
		graft->sampled, graft->trace, graft->filter, &paths, is_by_site);
	AUTO_FREE uint32_t *anchors = memory_zeroed(paths.nodes.count, sizeof(*anchors));
	AUTO_FREE uint32_t *levels = memory_zeroed(paths.nodes.count, sizeof(*levels));

	for (size_t i = 1; i < paths.nodes.count; i++) {
		uint32_t parent = paths.nodes.items[i].parent;

		levels[i] = levels[parent] + 1;
		if (parent == TREE_ROOT || anchors[parent])
			anchors[i] = tree_find_at(graft->tree, anchors[parent],
						  paths.nodes.items[i].function,
						  paths.nodes.items[i].site);
	}
	array_for_each(stretch, &stretches)
		claim_stretch(graft, stretch, &paths.nodes.items[stretch->path],
			      anchors[stretch->path],
			      levels[stretch->path] * SELECT_LEVEL | SELECT_INSIDE);
}

/* For a sample beneath no frame that is shown: whether its own frames may be outermost. */
static bool stands_alone(const struct graft *graft, const struct walk *walk,
			 const struct sample *sample)
{
	const struct filter *filter = graft->filter;
	uint64_t from = sample->time, to = sample->time;

	if (filter->call ||
	    !walk_covers(walk, &graft->sampled->threads.items[sample->thread].thread, &from, &to) ||
	    from > to)
		return false;
	if (sample->host == SAMPLED_NO_HOST)
		return true;
	if (!filter_wants_thread(filter, &graft->trace->threads.items[sample->host]))
		return sample->is_beside;
	return filter->only.count && !measure(graft, sample->context, UINT32_MAX).state;
}

static uint32_t draft_frames(struct graft *graft, const struct sample *sample, uint32_t anchor,
			     uint32_t state)
{
	const struct sampled *sampled = graft->sampled;
	const struct filter *filter = graft->filter;
	const struct select_rule rule = { filter->only.count > 0, (uint32_t)filter->depth };
	AUTO_FREE number_array functions = { 0 }; /* innermost first */
	uint32_t node = tree_child(&graft->draft, TREE_ROOT, anchor);

	for (uint32_t at = sample->stack; at; at = sampled->stacks.nodes.items[at].parent)
		*array_add(&functions) = sampled->stacks.nodes.items[at].function;
	if (sample->is_beside)
		*array_add(&functions) = sampled->threads.items[sample->thread].function;
	if (sample->host == SAMPLED_NO_HOST)
		*array_add(&functions) = sampled->unattributed;
	while (functions.count && !filter->own_code) {
		uint32_t function = functions.items[--functions.count];

		state = select_enter(&rule, state, graft->marks[function]);
		if (!(state & SELECT_HIDDEN))
			node = tree_child(&graft->draft, node, function);
	}
	return node;
}

/* Sets the result's `node` to one of the draft. */
static void draft_sample(struct graft *graft, size_t index)
{
	const struct sample *sample = &graft->sampled->samples.items[index];
	struct grafted *result = &graft->results[index];
	const uint32_t key[] = { result->anchor, graft->claims[index].state, sample->stack,
				 sample->is_beside ? sample->thread + 1 : 0,
				 sample->host == SAMPLED_NO_HOST };
	uint32_t *node = map_at(&graft->drafted, key, sizeof(key));

	if (!*node)
		*node = draft_frames(graft, sample, result->anchor, graft->claims[index].state);
	result->node = *node;
}

static void draft_samples(struct graft *graft)
{
	struct walk *walk = walk_new(graft->trace, graft->filter, WALK_BY_THREAD);

	for (size_t i = 0; i < graft->sampled->samples.count; i++) {
		const struct sample *sample = &graft->sampled->samples.items[i];

		if (sample->is_tracer && graft->filter->is_net)
			continue;
		if (graft->claims[i].distance == UNCLAIMED ? stands_alone(graft, walk, sample)
							   : graft->results[i].anchor)
			draft_sample(graft, i);
	}
	walk_end(walk, &graft->trace->gaps);
}

/*
 * A node's samples have the time that they stand for, and what is left, such as time off the CPU,
 * stays its self time. Where chance has given it more samples than time, all are scaled down.
 */
static void divide_time(struct graft *graft)
{
	const struct sample *samples = graft->sampled->samples.items;
	AUTO_FREE uint64_t *sums = memory_zeroed(graft->tree->nodes.count, sizeof(*sums));
	struct tree_node *drafts = graft->draft.nodes.items;

	for (size_t i = 0; i < graft->sampled->samples.count; i++)
		sums[graft->results[i].anchor] += graft->results[i].node ? samples[i].wall : 0;
	for (size_t i = 0; i < graft->sampled->samples.count; i++) {
		struct grafted *result = &graft->results[i];
		uint64_t self = graft->tree->nodes.items[result->anchor].self;
		uint64_t sum = sums[result->anchor];

		if (!result->node)
			continue;
		result->time = result->anchor && sum > self
				       ? (uint32_t)((unsigned __int128)samples[i].wall * self / sum)
				       : samples[i].wall;
		drafts[result->node].total += result->time;
	}
	for (size_t i = graft->draft.nodes.count; i-- > 1;)
		drafts[drafts[i].parent].total += drafts[i].total;
}

static void copy_draft(struct graft *graft)
{
	const struct tree_node *drafts = graft->draft.nodes.items;
	AUTO_FREE uint32_t *places = memory_zeroed(graft->draft.nodes.count, sizeof(*places));
	struct tree *tree = graft->tree;

	for (size_t i = 1; i < graft->draft.nodes.count; i++) {
		uint32_t parent = places[drafts[i].parent];

		places[i] = drafts[i].parent == TREE_ROOT ? drafts[i].function : parent;
		if (drafts[i].parent == TREE_ROOT || drafts[i].total < graft->filter->threshold)
			continue;
		places[i] = tree_child(tree, parent, drafts[i].function);
		tree->nodes.items[places[i]].total += drafts[i].total;
		tree->nodes.items[TREE_ROOT].total += parent ? 0 : drafts[i].total;
	}
	for (size_t i = 0; i < graft->sampled->samples.count; i++) {
		struct grafted *result = &graft->results[i];

		result->node = places[result->node];
		result->time = result->node && result->node != result->anchor ? result->time : 0;
		tree->nodes.items[result->node].self += result->time;
		tree->nodes.items[result->anchor].self -= result->anchor ? result->time : 0;
	}
}

struct grafted *sampled_graft(struct tree *tree, struct trace *trace, const struct filter *filter,
			      bool is_by_site)
{
	if (!trace->sampled)
		return NULL;

	size_t count = trace->sampled->samples.count;
	struct graft graft = {
		trace->sampled,
		trace,
		filter,
		tree,
		filter_mark_functions(filter, trace),
		memory_zeroed(count, sizeof(*graft.results)),
		.claims = memory_zeroed(count, sizeof(*graft.claims)),
	};

	for (size_t i = 0; i < count; i++)
		graft.claims[i].distance = UNCLAIMED;
	tree_init(&graft.draft);
	find_anchors(&graft, is_by_site);
	draft_samples(&graft);
	divide_time(&graft);
	copy_draft(&graft);
	tree_free(&graft.draft);
	map_free(&graft.drafted);
	free(graft.marks);
	free(graft.claims);
	return graft.results;
}
