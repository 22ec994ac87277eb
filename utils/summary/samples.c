#include "utils/summary/samples.h"

#include "utils/analysis/sampled.h"

#define ROWS_IN_A_ROW 3

/* A few long calls dominate if so many, of this mean length, have this much and half the work. */
#define FEW_CALLS 5
#define LONG_CALL 1000000u
#define LEAST_UNSEEN 250000000u

typedef MAP(struct summary_pool) pool_map;

static void add_to_pool(pool_map *pools, struct intern *seen, const struct sampled *sampled,
			const struct sample *sample, uint32_t host)
{
	const uint32_t key[] = { sampled->threads.items[sample->thread].function,
				 sample->is_spinning ? SUMMARY_NO_FUNCTION : host,
				 sample->is_spinning };
	struct summary_pool *pool = map_at(pools, key, sizeof(key));
	const uint32_t member[] = { (uint32_t)(pool - pools->items), sample->thread };

	*pool = (struct summary_pool){ pool->cpu + sample->cpu, key[0], key[1],
				       pool->threads + intern_add_new(seen, member, sizeof(member)),
				       sample->is_spinning };
}

static int compare_pools(const void *left, const void *right)
{
	const struct summary_pool *a = left, *b = right;
	int order = ORDER(a->is_spinning, b->is_spinning);

	order = order ? order : ORDER(b->cpu, a->cpu);
	order = order ? order : ORDER(a->function, b->function);
	return order ? order : ORDER(a->host, b->host);
}

/* To wait for a pool's work, as in pthread_join(), is not to be idle. */
static void take_from_idle(struct paths *paths, const struct leaf_time *leaf)
{
	uint64_t time = MIN(paths->idle.nodes[leaf->anchor].self, leaf->time);

	paths->idle.nodes[leaf->anchor].self -= time;
	for (uint32_t at = leaf->anchor; time; at = paths_node(paths, at)->parent) {
		paths->idle.nodes[at].time -= time;
		if (at == TREE_ROOT)
			break;
	}
}

static uint32_t find_telling(const struct trace *trace, const struct tree *tree, uint32_t leaf)
{
	const struct tree_node *nodes = tree->nodes.items;
	uint32_t at = leaf;

	while (trace->sampled->is_vague.items[nodes[at].function])
		at = nodes[at].parent;

	const struct function *function = &trace->functions.items[nodes[at].function];

	return nodes[function_is_sampled(function) && *function->name != '<' ? at : leaf].function;
}

void samples_collect(struct summary *summary, struct trace *trace, const struct filter *filter)
{
	const struct sampled *sampled = trace->sampled;
	struct outline *outline = summary->outline;

	if (!sampled)
		return;

	AUTO(tree_free) struct tree tree = { 0 };
	AUTO_FREE_MAP pool_map pools = { 0 };
	AUTO(intern_free) struct intern seen = { 0 };

	/* The copy has its nodes in the same order. */
	tree_init(&tree);
	free(tree_merge(&tree, &outline->paths.tree, NULL));

	AUTO_FREE struct grafted *grafted = sampled_graft(&tree, trace, filter, false);

	for (size_t i = 0; i < sampled->samples.count; i++) {
		const struct sample *sample = &sampled->samples.items[i];
		uint32_t anchor = grafted[i].anchor;
		const uint32_t key[] = { anchor, tree.nodes.items[grafted[i].node].function,
					 find_telling(trace, &tree, grafted[i].node) };

		if (grafted[i].node && sample->is_beside &&
		    !thread_is_main(&sampled->threads.items[sample->thread].thread))
			add_to_pool(&pools, &seen, sampled, sample,
				    anchor ? tree.nodes.items[anchor].function
					   : SUMMARY_NO_FUNCTION);
		outline->sampled += grafted[i].node ? sample->wall : 0;
		if (!grafted[i].time)
			continue;

		struct leaf_time *leaf = map_at(&outline->leaves, key, sizeof(key));

		*leaf = (struct leaf_time){ leaf->time + grafted[i].time, key[0], key[1], key[2] };
	}
	array_for_each(leaf, &outline->leaves) {
		take_from_idle(&outline->paths, leaf);
		summary->unattributed += leaf->anchor == TREE_ROOT ? leaf->time : 0;
	}
	summary->sampled = outline->sampled;
	array_append(&summary->pools, pools.items, pools.count);
	array_sort(&summary->pools, compare_pools);
}

static uint32_t add_node(struct outline *outline, uint32_t parent, uint32_t function, uint64_t time)
{
	uint32_t place = tree_child(&outline->tree, parent, function);
	struct outline_node *node = array_at(&outline->of_node, place);

	node->kind = SUMMARY_SAMPLED;
	node->is_in_import = outline->of_node.items[parent].is_in_import;
	outline->tree.nodes.items[place].total += time;
	return place;
}

void samples_add_rows(struct outline *outline)
{
	AUTO_FREE_MAP MAP(struct leaf_time) sums = { 0 }; /* their anchors are the outline's */

	if (!outline->leaves.count)
		return;
	array_for_each(leaf, &outline->leaves) {
		uint32_t place = outline->places[leaf->anchor];

		if (leaf->anchor == TREE_ROOT) {
			place = add_node(outline, TREE_ROOT,
					 outline->paths.trace->sampled->unattributed, leaf->time);
			outline->tree.nodes.items[TREE_ROOT].total += leaf->time;
		}

		const uint32_t key[] = { place, leaf->telling };
		struct leaf_time *sum = map_at(&sums, key, sizeof(key));

		*sum = (struct leaf_time){ sum->time + leaf->time, place, leaf->telling,
					   leaf->telling };
	}

	AUTO_FREE uint8_t *counts = memory_zeroed(outline->tree.nodes.count, 1);

	array_sort_by(&sums, time);
	for (size_t i = sums.count; i--;) {
		const struct leaf_time *sum = &sums.items[i];

		if (outline->of_node.items[sum->anchor].kind == SUMMARY_IMPORT ||
		    counts[sum->anchor] == ROWS_IN_A_ROW)
			continue;
		counts[sum->anchor]++;
		add_node(outline, sum->anchor, sum->function, sum->time);
	}
	tree_sort(&outline->tree);
}

/* The standard library's C is part of the interpreter, and a library's wait has nothing inside. */
static bool is_opaque(const struct summary *summary, const struct summary_function *item)
{
	const struct function *function = &summary->trace->functions.items[item->function];
	enum blocking_role role = summary->outline->paths.idle.roles[item->function];

	return (function->kind == FUNCTION_KIND_BUILTIN ||
		(function->kind == FUNCTION_KIND_NATIVE && !function->is_own)) &&
	       !function->is_stdlib && (role == BLOCKING_NONE || role == BLOCKING_QUERY) &&
	       item->spent.time / MAX(item->calls, 1) >= LONG_CALL;
}

void samples_find_need(struct summary *summary)
{
	uint64_t time = 0;
	size_t count = 0;

	array_for_each(item, &summary->functions)
		if (is_opaque(summary, item) && count++ < FEW_CALLS)
			time += item->spent.time;
	if (!summary->trace->stack_sampling.period && time >= LEAST_UNSEEN &&
	    time >= summary->outline->work / 2)
		summary->unseen = time;
}
