#include "utils/analysis/reshape.h"

#include <fnmatch.h>
#include <sys/param.h>

#define NO_FUNCTION UINT32_MAX

static void add_counts(struct tree_node *to, const struct tree_node *from)
{
	to->calls += from->calls;
	to->resumes += from->resumes;
	to->folded += from->folded;
}

/*
 * In the logical tree, a total is not the sum of the self time and the children's totals. The
 * difference goes along with the self time, and may wrap until add_up_totals().
 */
static void add_self(struct tree_node *to, const struct tree *from, const struct tree_node *node)
{
	const struct tree_node *nodes = from->nodes.items;

	to->self += node->self;
	to->self_tracer += node->self_tracer;
	to->total += node->total;
	to->tracer += node->tracer;
	for (uint32_t child = node->first_child; child != TREE_ROOT;
	     child = nodes[child].next_sibling) {
		to->total -= nodes[child].total;
		to->tracer -= nodes[child].tracer;
	}
}

/* Adds a node's counts and self time to the node `place`, which it returns. */
static uint32_t add_to(struct tree *to, uint32_t place, const struct tree *from,
		       const struct tree_node *node)
{
	add_counts(&to->nodes.items[place], node);
	add_self(&to->nodes.items[place], from, node);
	to->nodes.items[place].inherited += node->inherited;
	return place;
}

/* The same for a child of `parent`. */
static uint32_t merge(struct tree *to, uint32_t parent, const struct tree *from,
		      const struct tree_node *node)
{
	return add_to(to, tree_child_at(to, parent, node->function, node->site), from, node);
}

static void add_up_totals(struct tree *tree)
{
	struct tree_node *nodes = tree->nodes.items;

	nodes[TREE_ROOT].self = nodes[TREE_ROOT].self_tracer = 0;
	nodes[TREE_ROOT].total = nodes[TREE_ROOT].tracer = 0;
	for (size_t i = tree->nodes.count - 1; i != TREE_ROOT; i--) {
		/* Folding may have taken away children that ran beside it. */
		if ((int64_t)nodes[i].total < 0)
			nodes[i].total = nodes[i].self;
		if ((int64_t)nodes[i].tracer < 0)
			nodes[i].tracer = nodes[i].self_tracer;
		nodes[i].self = MIN(nodes[i].self, nodes[i].total);
		nodes[i].inherited = MIN(nodes[i].inherited, nodes[i].total); /* after folding */
		counts_add_total(&nodes[nodes[i].parent].counts, &nodes[i].counts);
	}
}

static void replace(struct tree *tree, struct tree *by)
{
	add_up_totals(by);
	tree_free(tree);
	*tree = *by;
}

/* A node that is left out adds its self time to the nearest one that is kept. */
static void leave_out(struct tree *tree, const bool *hidden, uint32_t levels)
{
	AUTO_FREE struct place {
		uint32_t node;
		uint32_t level;
	} *places = memory_zeroed(tree->nodes.count, sizeof(*places));
	struct tree to;

	tree_init(&to);
	for (size_t i = 1; i < tree->nodes.count; i++) {
		const struct tree_node *node = &tree->nodes.items[i];
		struct place above = places[i] = places[node->parent];

		if ((hidden && hidden[node->function]) || above.level == levels)
			add_self(&to.nodes.items[above.node], tree, node);
		else
			places[i] = (struct place){ merge(&to, above.node, tree, node),
						    above.level + 1 };
	}
	replace(tree, &to);
}

void reshape_cut(struct tree *tree, uint32_t levels)
{
	leave_out(tree, NULL, levels);
}

bool reshape_is_of_interpreter(const struct function *function)
{
	return function->kind == FUNCTION_KIND_NATIVE &&
	       (fnmatch("libpython[0-9]*", function->module, 0) == 0 ||
		fnmatch("python*([0-9.dmtu])?(-dbg)", function->module, FNM_EXTMATCH) == 0);
}

void reshape_fold_interpreter(struct tree *tree, const struct trace *trace)
{
	AUTO_FREE bool *hidden = memory_zeroed(trace->functions.count, sizeof(*hidden));

	for (size_t i = 0; i < trace->functions.count; i++)
		hidden[i] = reshape_is_of_interpreter(&trace->functions.items[i]);
	leave_out(tree, hidden, UINT32_MAX);
}

/* What a step down the original tree overwrote, to be put back on the way up. */
struct undo {
	uint32_t function;
	uint32_t level;
	uint32_t next_on_path;
	uint32_t position;
};

/* The path through the folded tree. A cycle shortens it, and leaving the cycle restores it. */
struct folding {
	struct tree *to;
	const struct tree *from;
	uint32_t *path;	     /* nodes of `to`, by level; the root is at level 0 */
	uint32_t level;	     /* of the last */
	uint32_t *positions; /* by function: the level at which it was last put on the path */
	ARRAY(struct undo) undos;
};

/* Returns the node that stands where this one was called. */
static uint32_t fold_down(struct folding *folding, const struct tree_node *node)
{
	struct tree *to = folding->to;
	uint32_t *path = folding->path, position = folding->positions[node->function];
	uint32_t place = tree_child_at(to, path[folding->level], node->function, node->site);

	*array_add(&folding->undos) =
		(struct undo){ node->function, folding->level, path[folding->level + 1], position };
	if (position && position <= folding->level &&
	    to->nodes.items[path[position]].function == node->function) {
		to->nodes.items[place].folded += node->calls + node->resumes;
		to->nodes.items[path[position]].inherited -=
			node->inherited; /* it has that already */
		folding->level = position;
	} else {
		folding->positions[node->function] = ++folding->level;
		path[folding->level] = place;
	}
	add_to(to, path[folding->level], folding->from, node);
	return place;
}

static void fold_up(struct folding *folding)
{
	const struct undo *undo = &folding->undos.items[--folding->undos.count];

	folding->level = undo->level;
	folding->path[undo->level + 1] = undo->next_on_path;
	folding->positions[undo->function] = undo->position;
}

/* Returns, by node of `from`, what fold_down() did. Malloc'd. */
static uint32_t *fold(struct tree *to, const struct tree *from, const struct trace *trace)
{
	struct folding folding = {
		.to = to,
		.from = from,
		.path = memory_zeroed(trace->functions.count + 2, sizeof(*folding.path)),
		.positions = memory_zeroed(trace->functions.count, sizeof(*folding.positions)),
	};
	uint32_t *places = memory_zeroed(from->nodes.count, sizeof(*places));

	tree_init(to);
	tree_for_each(at, depth, from) {
		while (folding.undos.count && folding.undos.count >= depth)
			fold_up(&folding);
		places[at] = fold_down(&folding, &from->nodes.items[at]);
	}
	free(folding.undos.items);
	free(folding.positions);
	free(folding.path);
	return places;
}

void reshape_fold_recursion(struct tree *tree, const struct trace *trace)
{
	struct tree to;

	free(fold(&to, tree, trace));
	replace(tree, &to);
}

void reshape_callees(struct tree *to, const struct tree *from, uint32_t function)
{
	AUTO_FREE uint32_t *places = memory_zeroed(from->nodes.count, sizeof(*places));

	tree_init(to);
	for (size_t i = 1; i < from->nodes.count; i++) {
		const struct tree_node *node = &from->nodes.items[i];

		if (places[node->parent] != TREE_ROOT)
			places[i] = merge(to, places[node->parent], from, node);
		else if (node->function == function)
			places[i] = add_to(to, tree_child(to, TREE_ROOT, function), from, node);
	}
	add_up_totals(to);
}

/* A node of the original tree, on its way to the root. */
struct climber {
	const struct tree_node *origin;
	uint64_t time;
	uint64_t tracer;
	uint32_t at;
	uint32_t place; /* in the new tree */
	uint32_t site;	/* of the call that `at` has made on the way to `origin` */
};

typedef ARRAY(struct climber) climber_array;

static void add_climber(struct tree_node *place, const struct climber *climber)
{
	place->total += climber->time;
	place->tracer += climber->tracer;
	place->inherited += MIN(climber->origin->inherited, climber->time);
}

/* All climb a level at a time, so that a node's total is known before it gets children. */
static void climb(struct tree *to, const struct tree *from, climber_array *climbers,
		  uint32_t levels, uint64_t least, uint32_t last_function)
{
	const struct tree_node *nodes = from->nodes.items;

	tree_init(to);
	array_for_each(climber, climbers)
		add_climber(&to->nodes.items[TREE_ROOT], climber);
	for (uint32_t left = levels ? levels : RESHAPE_LEVELS; climbers->count; left--) {
		size_t going_on = 0;

		array_for_each(climber, climbers) {
			climber->place = tree_child_at(to, climber->place,
						       nodes[climber->at].function, climber->site);
			add_counts(&to->nodes.items[climber->place], climber->origin);
			add_climber(&to->nodes.items[climber->place], climber);
		}
		array_for_each(climber, climbers) {
			struct tree_node *place = &to->nodes.items[climber->place];
			bool is_last =
				place->function == last_function && place->parent != TREE_ROOT;

			climber->site = nodes[climber->at].site;
			climber->at = nodes[climber->at].parent;
			if (left == 1 || is_last || climber->at == TREE_ROOT ||
			    place->total < least) {
				place->self += climber->time;
				place->self_tracer += climber->tracer;
			} else {
				climbers->items[going_on++] = *climber;
			}
		}
		climbers->count = going_on;
	}
	free(climbers->items);
}

static climber_array find_calls(const struct tree *from, uint32_t function)
{
	AUTO_FREE bool *is_inside = memory_zeroed(from->nodes.count, sizeof(*is_inside));
	climber_array climbers = { 0 };

	for (uint32_t i = 1; i < from->nodes.count; i++) {
		const struct tree_node *node = &from->nodes.items[i];
		uint64_t time = is_inside[node->parent] ? 0 : node->total;
		uint64_t tracer = is_inside[node->parent] ? 0 : node->tracer;

		is_inside[i] = is_inside[node->parent] || node->function == function;
		if (node->function == function)
			*array_add(&climbers) =
				(struct climber){ node, time, tracer, i, TREE_ROOT, 0 };
	}
	return climbers;
}

void reshape_callers(struct tree *to, const struct tree *from, uint32_t function, uint32_t levels)
{
	climber_array climbers = find_calls(from, function);

	climb(to, from, &climbers, levels, 0, function);
}

void reshape_folded_callers(struct tree *to, const struct tree *from, const struct trace *trace,
			    uint32_t function, uint32_t levels)
{
	climber_array climbers = find_calls(from, function);
	AUTO(tree_free) struct tree folded = { 0 };
	AUTO_FREE uint32_t *places = fold(&folded, from, trace);

	array_for_each(climber, &climbers)
		climber->at = places[climber->at];
	climb(to, &folded, &climbers, levels, 0, function);
}

void reshape_bottom_up(struct tree *to, const struct tree *from, uint32_t levels, uint64_t least)
{
	climber_array climbers = { 0 };

	for (uint32_t i = 1; i < from->nodes.count; i++) {
		const struct tree_node *node = &from->nodes.items[i];

		if (!node->folded)
			*array_add(&climbers) =
				(struct climber){ node, node->self, node->self_tracer,
						  i,	TREE_ROOT,  0 };
	}
	climb(to, from, &climbers, levels, least, NO_FUNCTION);
}
