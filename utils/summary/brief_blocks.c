/*
 * The search for coroutines that block their loop often, each time too briefly to count as a
 * stall. A synchronous HTTP client in a handler is the usual cause.
 */
#include <inttypes.h>

#include "utils/summary/findings.h"

#define LEAST_MEAN (5 * FINDINGS_MS)
#define LEAST_TOTAL (100 * FINDINGS_MS)

/* The project's coroutine that cannot await while the node runs, or TREE_ROOT. */
static uint32_t find_holder(const struct search *search, uint32_t at, uint32_t parents_holder)
{
	const struct paths *paths = search->paths;

	if (paths_is(paths, at, TRAIT_OWN) && paths_is(paths, at, TRAIT_COROUTINE))
		return at;
	if (paths->of_node.items[at].is_handed_on ||
	    paths_is(paths, at, TRAIT_AWAIT | TRAIT_IMPORT) || (search->marks[at] & NODE_EXPLAINED))
		return TREE_ROOT;
	return parents_holder;
}

static bool has_stall_finding(const struct search *search, uint32_t holder)
{
	array_for_each(finding, &search->summary->findings)
		if (finding->kind == FINDING_BLOCKED &&
		    finding->function == paths_node(search->paths, holder)->function)
			return true;
	return false;
}

static void tell(struct search *search, uint32_t holder, uint32_t at)
{
	const struct tree_node *node = paths_node(search->paths, at);
	struct finding *finding =
		findings_add(search, FINDING_BLOCKED, holder, at, node->total, node->calls);

	findings_say(finding, "%s blocks in %s %" PRIu64 " times, for %s in all",
		     findings_name(search, holder), findings_name(search, at), node->calls,
		     findings_time(search, node->total, node->tracer));
	findings_suggest(search, finding, "graph", findings_pattern(search, holder),
			 "--min-share=1", NULL);
}

void brief_blocks_search(struct search *search)
{
	const struct paths *paths = search->paths;
	AUTO_FREE uint32_t *holders = memory_zeroed(paths->tree.nodes.count, sizeof(*holders));

	for (uint32_t at = 1; at < paths->tree.nodes.count; at++) {
		const struct tree_node *node = paths_node(paths, at);
		uint32_t holder = holders[at] = find_holder(search, at, holders[node->parent]);

		if (!holder || !blocking_blocks(paths_role(paths, at)) ||
		    paths_is(paths, at, TRAIT_COROUTINE) || paths->of_node.items[at].has_awaited)
			continue;

		/* The outermost function that blocks is the one that the reader knows. */
		holders[at] = TREE_ROOT;
		if (node->calls > 1 && node->total >= LEAST_TOTAL &&
		    node->total / node->calls >= LEAST_MEAN && !has_stall_finding(search, holder))
			tell(search, holder, at);
	}
}
