#include "utils/summary/outline.h"

/* Without the project's code, the tree would be one row. The busiest package then stands in. */
static const char *choose_package(const struct paths *paths)
{
	struct candidate {
		const char *package;
		uint64_t score;
	};
	AUTO_FREE_MAP MAP(struct candidate) candidates = { 0 };
	AUTO_FREE uint64_t *times = memory_zeroed(paths->trace->functions.count, sizeof(*times));

	for (uint32_t at = 1; at < paths->tree.nodes.count; at++) {
		if (paths_is(paths, at, TRAIT_OWN))
			return NULL;
		if (!paths_is(paths, at, TRAIT_IMPORT | TRAIT_BODY | TRAIT_GC | TRAIT_AWAIT))
			times[paths_node(paths, at)->function] += outline_busy_self(paths, at).time;
	}
	for (size_t i = FUNCTION_IMPORT + 1; i < paths->trace->functions.count; i++) {
		const struct function *function = &paths->trace->functions.items[i];

		if (!times[i] || function->kind == FUNCTION_KIND_BUILTIN)
			continue;

		const char *package = function->package;
		struct candidate *candidate = map_at(&candidates, &package, sizeof(package));

		/* The standard library mostly works for others. */
		candidate->package = package;
		candidate->score += function->is_stdlib ? times[i] / 100 : times[i];
	}
	array_sort_by(&candidates, score);
	return candidates.count ? array_last(&candidates)->package : NULL;
}

/* Whether each function gets rows of its own, as a framework's operators do too. Malloc'd. */
static bool *find_front(const struct outline *outline)
{
	const struct paths *paths = &outline->paths;
	bool *is_front = memory_zeroed(paths->trace->functions.count, sizeof(*is_front));

	for (size_t i = 0; i < paths->trace->functions.count; i++) {
		const struct function *function = &paths->trace->functions.items[i];

		is_front[i] = function->kind == FUNCTION_KIND_REGION ||
			      (outline->adopted ? function->package == outline->adopted
						: paths->traits[i] & TRAIT_OWN);
	}
	return is_front;
}

static uint32_t add_node(struct outline *outline, uint32_t parent, uint32_t at,
			 enum summary_row_kind kind)
{
	const struct tree_node *from = paths_node(&outline->paths, at);
	uint32_t place = tree_child(&outline->tree, parent, from->function);
	struct outline_node *node = array_at(&outline->of_node, place);
	const struct outline_node *above = &outline->of_node.items[parent];

	node->kind = kind;
	node->is_in_import = above->is_in_import || above->kind == SUMMARY_IMPORT;
	node->bound.time += from->total;
	node->bound.tracer += from->tracer;
	outline->tree.nodes.items[place].calls += from->calls;
	return place;
}

static uint32_t place_frame(struct outline *outline, uint32_t parent, uint32_t at)
{
	const struct tree_node *from = paths_node(&outline->paths, at);
	struct tree_node *nodes = outline->tree.nodes.items;

	if (paths_is(&outline->paths, at, TRAIT_INLINE) && parent != TREE_ROOT &&
	    outline->of_node.items[parent].kind == SUMMARY_FRAME)
		return parent;
	for (uint32_t above = parent; above != TREE_ROOT; above = nodes[above].parent) {
		if (nodes[above].function == from->function) {
			nodes[above].calls += from->calls;
			return above;
		}
	}
	return add_node(outline, parent, at, SUMMARY_FRAME);
}

/* As in sum(x for x in y), which people read as one loop of the function that it is in. */
static bool drives_comprehension(const struct paths *paths, uint32_t at)
{
	if (paths_function(paths, at)->kind != FUNCTION_KIND_BUILTIN)
		return false;
	paths_for_each_child(child, paths, at)
		if (paths_is(paths, child, TRAIT_INLINE) &&
		    paths_function(paths, child)->file ==
			    paths_function(paths, paths_node(paths, at)->parent)->file &&
		    paths_node(paths, child)->total > paths_node(paths, at)->total / 2)
			return true;
	return false;
}

static uint32_t place_node(struct outline *outline, uint32_t at, const bool *is_front)
{
	const struct tree_node *from = paths_node(&outline->paths, at);
	uint32_t parent = outline->places[from->parent];
	enum summary_row_kind above = outline->of_node.items[parent].kind;

	if (is_front[from->function] && !(outline->adopted && above == SUMMARY_IMPORT))
		return place_frame(outline, parent, at);
	if (above != SUMMARY_IMPORT && paths_is(&outline->paths, at, TRAIT_IMPORT))
		return add_node(outline, parent, at, SUMMARY_IMPORT);
	if (above != SUMMARY_FRAME || (parent && drives_comprehension(&outline->paths, at)))
		return parent;
	return add_node(outline, parent, at, SUMMARY_LIBRARY);
}

/* A region that __enter__ or the like begins goes on in a caller, so its calls belong there. */
static void lift_regions(struct outline *outline)
{
	struct tree_node *nodes = outline->tree.nodes.items;

	for (size_t at = 1; at < outline->tree.nodes.count; at++) {
		struct tree_node *node = &nodes[at];

		if (outline->paths.trace->functions.items[node->function].kind !=
		    FUNCTION_KIND_REGION)
			continue;
		for (uint32_t above = node->parent; above != TREE_ROOT && node->calls;
		     above = nodes[above].parent) {
			uint32_t outer =
				tree_find(&outline->tree, nodes[above].parent, node->function);

			if (outer != TREE_ROOT && !nodes[outer].calls) {
				nodes[outer].calls = node->calls;
				node->calls = 0;
			}
		}
	}
}

static void add_up(struct outline *outline)
{
	struct tree_node *nodes = outline->tree.nodes.items;

	for (size_t at = outline->tree.nodes.count; at--;) {
		const struct summary_time *bound = &outline->of_node.items[at].bound;

		nodes[at].total += nodes[at].self;
		nodes[at].tracer += nodes[at].self_tracer;
		if (at == TREE_ROOT)
			break;

		/* A server's requests add up, as its threads would. */
		if (nodes[at].parent != TREE_ROOT ||
		    outline->of_node.items[at].kind != SUMMARY_LIBRARY) {
			nodes[at].total = MIN(nodes[at].total, bound->time);
			nodes[at].tracer = MIN(nodes[at].tracer, bound->tracer);
		}
		counts_add_total(&nodes[nodes[at].parent].counts, &nodes[at].counts);
	}
}

void outline_build(struct outline *outline)
{
	const struct paths *paths = &outline->paths;

	tree_init(&outline->tree);
	array_add(&outline->of_node)->kind = SUMMARY_FRAME;
	outline->places = memory_zeroed(paths->tree.nodes.count, sizeof(*outline->places));
	outline->adopted = choose_package(paths);

	AUTO_FREE bool *is_front = find_front(outline);

	for (uint32_t at = 1; at < paths->tree.nodes.count; at++) {
		uint32_t place = outline->places[at] = place_node(outline, at, is_front);
		struct summary_time self = outline_busy_self(paths, at);

		outline->tree.nodes.items[place].self += self.time;
		outline->tree.nodes.items[place].self_tracer += self.tracer;
	}
	lift_regions(outline);
	add_up(outline);
	outline->work = outline->tree.nodes.items[TREE_ROOT].total;
	for (size_t at = 1; at < outline->tree.nodes.count; at++)
		if (outline->of_node.items[at].kind == SUMMARY_IMPORT)
			outline->work -= MIN(outline->tree.nodes.items[at].self, outline->work);
	tree_sort(&outline->tree);
}

void outline_free(struct outline *outline)
{
	paths_free(&outline->paths);
	tree_free(&outline->tree);
	free(outline->of_node.items);
	free(outline->places);
	map_free(&outline->leaves);
}
