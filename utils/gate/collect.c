#include "utils/gate/collect.h"
#include "utils/gate/additions.h"

#include <math.h>
#include <sys/param.h>

#include "utils/format/name.h"
#include "utils/gate/external.h"
#include "utils/gate/libraries.h"
#include "utils/gate/normalize.h"

/* What is decided once for each function of the trace. */
struct treatment {
	uint32_t function; /* in the comparison; NO_FUNCTION until it is decided */
	struct source source;
	enum role role;
	enum opacity opacity;
	bool is_own;	/* or is counted as if it were */
	bool is_sought; /* deep in libraries too */
	bool is_ignored;
	bool is_timed;
	uint64_t calls; /* in the whole trace */
};

/* Which of a frame's callees count. */
enum state {
	IN_LIBRARY,  /* the project's */
	IN_PROJECT,  /* all */
	IN_REPEATER, /* none, but the project's further down */
	IN_UNSTEADY, /* none at any depth, until a module's body */
};

/* What is counted beneath a call of a library. */
struct depth {
	enum opacity opacity;
	bool is_scheduler; /* this frame itself waits or schedules */
	uint32_t owner;	   /* the nearest function of the project */
	uint32_t entry;	   /* the library's function that it has called, or NO_FUNCTION */
};

/* An open node of the trace's tree. */
struct frame {
	enum state state;
	uint32_t caller;  /* that its callees count under */
	uint32_t counted; /* the innermost function that counts, and so gets its self time */
	uint32_t path;
	uint64_t imports; /* how often the module around it ran, since that is to count once */
	uint32_t edge;	  /* its own, or NO_EDGE */
	uint32_t other;	  /* its deep or inside edge, or NO_EDGE */
	uint32_t timed;	  /* its function if a time rule matches that, or NO_FUNCTION */
	struct depth depth;
};

/* The depths make recursion add to a total once. */
struct function_run {
	uint32_t depth;
	uint32_t timed_depth;
	uint64_t time;
	bool is_timed;
};

struct edge_run {
	uint32_t depth;
	double calls;
	uint64_t busiest; /* the calls of the node that gave the edge its source */
};

struct collector {
	struct comparison *comparison;
	enum side side;
	const struct trace *trace;
	const struct tree *tree;
	const struct rules *rules;
	unsigned unwanted; /* the additions that the other side lacks */
	struct treatment *treatments;
	struct externals externals;
	struct intern refused; /* names */
	ARRAY(struct frame) stack;
	ARRAY(struct function_run) functions; /* these two are numbered as in the comparison */
	ARRAY(struct edge_run) edges;
};

static bool is_refused(const struct collector *collector, const char *name)
{
	return intern_find(&collector->refused, name, strlen(name)) != INTERN_ABSENT;
}

/* Any program has a main module, and any library may have a static function of some name. */
static bool is_named_by_its_module(const struct function *function)
{
	if (function->kind == FUNCTION_KIND_R)
		return *function->module;
	return function->kind == FUNCTION_KIND_PYTHON && function->file[0] != '<' &&
	       strcmp(function->module, NAME_MAIN_MODULE) != 0;
}

/* The function's addition, if the other side has its calls under no name at all. */
static unsigned unrecorded(const struct collector *collector, const struct function *function)
{
	/* Indexing had its former name only under -P. */
	bool had_name = function->former && function->addition != ADDITION_INDEXING;

	return had_name ? 0 : function->addition & collector->unwanted;
}

static const struct treatment *treat(struct collector *collector, uint32_t index)
{
	struct comparison *comparison = collector->comparison;
	const struct function *function = &collector->trace->functions.items[index];
	enum coverage coverage = comparison->sides[collector->side].coverage;
	struct treatment *treatment = &collector->treatments[index];

	if (treatment->function != NO_FUNCTION)
		return treatment;
	treatment->function =
		normalize_function(comparison, collector->side, collector->trace, function);

	struct compared_function *compared = &comparison->functions.items[treatment->function];

	if (is_named_by_its_module(function))
		compared->places[collector->side] |=
			function->is_own ? PLACE_PROJECT : PLACE_LIBRARY;
	treatment->source = compared->source;
	treatment->role = coverage == COVER_EVERYTHING ? ROLE_ORDINARY : normalize_role(function);

	/* The children of an in-process recording hook more than it can, and may do its work. */
	if (coverage != COVER_EVERYTHING && compared->is_builtin &&
	    (is_refused(collector, compared->name) || unrecorded(collector, function)))
		treatment->role = ROLE_TRANSPARENT;
	treatment->is_own = function->is_own || coverage != COVER_OWN_CODE;
	treatment->is_ignored = rules_ignore(collector->rules, compared->name, compared->alias);
	compared->external = externals_kind(&collector->externals, compared);
	treatment->is_sought =
		!function->is_own && externals_are_sought(&collector->externals, compared);
	if (!function->is_own)
		treatment->opacity =
			treatment->is_ignored || treatment->is_sought
				? OPACITY_EXTERNAL
				: externals_opacity(&collector->externals, compared->name);
	treatment->is_timed =
		tolerance_find(&collector->rules->times, compared->name, compared->alias) != NULL;
	return treatment;
}

static void count(struct collector *collector, struct frame *frame, const struct tree_node *node,
		  const struct treatment *treatment)
{
	struct comparison *comparison = collector->comparison;
	enum side side = collector->side;

	frame->counted = treatment->function;
	frame->edge = comparison_edge(comparison, frame->caller, frame->counted);
	frame->path = comparison_path(comparison, frame->path, frame->edge);

	struct compared_function *function = &comparison->functions.items[frame->counted];
	struct compared_edge *edge = &comparison->edges.items[frame->edge];
	struct counts *on_path = &comparison->path_amounts.items[frame->path].amounts[side];
	struct edge_run *run = array_at(&collector->edges, frame->edge);

	function->is_seen[side] = true;
	edge->is_rough = treatment->role == ROLE_COMPARISON;
	if (node->calls >= run->busiest) {
		run->busiest = node->calls;
		edge->source = treatment->source;
	}
	if (treatment->role != ROLE_STRING)
		run->calls += (double)node->calls / (double)frame->imports;
	on_path->calls += node->calls;
	if (!array_at(&collector->functions, frame->counted)->depth++)
		counts_add_total(&function->amounts[side], &node->counts);
	if (!run->depth++) {
		counts_add_total(&edge->amounts[side], &node->counts);
		counts_add_total(on_path, &node->counts);
	}
}

/* Turns a copy of the parent's frame into the node's. */
static void decide(struct collector *collector, struct frame *frame, const struct tree_node *node,
		   const struct treatment *treatment)
{
	enum role role = treatment->role;
	bool is_own = treatment->is_own;

	if (role == ROLE_MODULE) {
		bool is_chance =
			node->calls && (collector->trace->is_in_process ||
					collector->comparison->sides[collector->side].is_excerpt);

		frame->state = is_chance ? IN_UNSTEADY : IN_LIBRARY;
		frame->imports = treatment->calls ? treatment->calls : 1;
	}
	if (frame->state == IN_UNSTEADY || role == ROLE_TRANSPARENT)
		return;
	if (role == ROLE_UNSTEADY || role == ROLE_COLLECTION ||
	    (is_own && (treatment->is_ignored || frame->state == IN_REPEATER))) {
		frame->state = IN_UNSTEADY;
		return;
	}
	if (role == ROLE_MODULE || role == ROLE_MAIN || role == ROLE_COMPARISON)
		frame->caller = NO_FUNCTION;
	if ((is_own || frame->state == IN_PROJECT) && !treatment->is_ignored &&
	    role != ROLE_DISPATCHER)
		count(collector, frame, node, treatment);
	if (is_own || role == ROLE_DISPATCHER)
		frame->caller = role == ROLE_DISPATCHER ? NO_FUNCTION : treatment->function;
	frame->state = role == ROLE_COMPARISON ? IN_UNSTEADY
		       : is_own		       ? IN_PROJECT
		       : role == ROLE_REPEATER ? IN_REPEATER
					       : IN_LIBRARY;
}

static void count_other(struct collector *collector, struct frame *frame,
			const struct tree_node *node, uint32_t callee, enum edge_kind kind)
{
	struct comparison *comparison = collector->comparison;

	frame->other = comparison_edge_of(comparison, frame->depth.owner, callee, kind);
	array_at(&collector->edges, frame->other)->calls +=
		(double)node->calls / (double)frame->imports;
	if (kind == EDGE_DEEP) {
		frame->path = comparison_path(comparison, frame->path, frame->other);
		comparison->path_amounts.items[frame->path].amounts[collector->side].calls +=
			node->calls;
	}
}

/* After decide(). Finds the calls that leave the process, and adds up the others. */
static void look_inside(struct collector *collector, struct frame *frame,
			const struct tree_node *node, const struct treatment *treatment)
{
	struct comparison *comparison = collector->comparison;
	const char *external = comparison->functions.items[treatment->function].external;
	struct depth *depth = &frame->depth;

	if (frame->state == IN_UNSTEADY || treatment->role == ROLE_TRANSPARENT)
		return;
	if (collector->trace->functions.items[node->function].is_own) {
		*depth = (struct depth){ .owner = treatment->function };
		return;
	}
	if (treatment->role == ROLE_DISPATCHER || treatment->role == ROLE_MODULE ||
	    treatment->role == ROLE_MAIN) {
		*depth = (struct depth){ .opacity = treatment->role == ROLE_MODULE
							    ? OPACITY_EXTERNAL
							    : treatment->opacity };
		return;
	}
	if (frame->edge != NO_EDGE && depth->owner != NO_FUNCTION &&
	    comparison->edges.items[frame->edge].caller == depth->owner) {
		if (comparison->sides[collector->side].coverage == COVER_OWN_CODE)
			depth->entry = treatment->function;
	} else if (treatment->is_sought) {
		if (depth->opacity < OPACITY_EXTERNAL && !treatment->is_ignored &&
		    !(depth->is_scheduler && externals_only_yield(external)) &&
		    (depth->owner != NO_FUNCTION || externals_need_no_caller(external)))
			count_other(collector, frame, node, treatment->function, EDGE_DEEP);
	} else if (depth->entry != NO_FUNCTION && !depth->opacity && !treatment->opacity) {
		count_other(collector, frame, node, depth->entry, EDGE_INSIDE);
	}
	depth->opacity = MAX(depth->opacity, treatment->opacity);
	depth->is_scheduler = treatment->opacity != OPACITY_NONE;
}

/* Call before decide(), with the parent's state. */
static void note_additions(const struct collector *collector, const struct function *function,
			   enum state state)
{
	struct comparison *comparison = collector->comparison;

	if (state == IN_PROJECT)
		comparison->unjudged |= unrecorded(collector, function);
	if (state != IN_UNSTEADY && function->kind == FUNCTION_KIND_BUILTIN && !function->is_stdlib)
		comparison->sides[collector->side].calls_extensions = true;
}

static void enter(struct collector *collector, const struct tree_node *node)
{
	const struct treatment *treatment = treat(collector, node->function);
	struct frame frame = *array_last(&collector->stack);

	frame.edge = frame.other = NO_EDGE;
	frame.timed = treatment->is_timed ? treatment->function : NO_FUNCTION;
	if (treatment->is_timed) {
		struct function_run *run = array_at(&collector->functions, frame.timed);

		run->is_timed = true;
		run->time += run->timed_depth++ ? 0 : node->total;
	}
	note_additions(collector, &collector->trace->functions.items[node->function], frame.state);
	decide(collector, &frame, node, treatment);
	if (collector->comparison->sides[collector->side].coverage != COVER_EVERYTHING)
		look_inside(collector, &frame, node, treatment);
	*array_at(&collector->comparison->counted_nodes, node - collector->tree->nodes.items) =
		(struct counted_node){ frame.edge, frame.other,
				       treatment->role == ROLE_STRING ? 0
								      : 1 / (double)frame.imports };

	struct counts *counted =
		&collector->comparison->functions.items[frame.counted].amounts[collector->side];

	counted->self += node->self;
	counted->self_tracer += node->self_tracer;
	*array_add(&collector->stack) = frame;
}

static void leave(struct collector *collector)
{
	const struct frame *frame = &collector->stack.items[--collector->stack.count];

	if (frame->timed != NO_FUNCTION)
		array_at(&collector->functions, frame->timed)->timed_depth--;
	if (frame->edge != NO_EDGE) {
		array_at(&collector->functions, frame->counted)->depth--;
		array_at(&collector->edges, frame->edge)->depth--;
	}
}

/* Merges the run's counts and times with those of the side's earlier runs. */
static void end_run(struct collector *collector)
{
	struct comparison *comparison = collector->comparison;
	enum side side = collector->side;
	unsigned earlier = comparison->sides[side].runs++;

	for (size_t i = 0; i < comparison->edges.count; i++) {
		struct compared_edge *edge = &comparison->edges.items[i];
		uint64_t calls = (uint64_t)llround(array_at(&collector->edges, i)->calls);

		edge->varies[side] |=
			earlier && calls != edge->amounts[side].calls && !edge->is_rough;
		if (!earlier || calls < edge->amounts[side].calls)
			edge->amounts[side].calls = calls;
	}
	for (size_t i = 0; i < comparison->functions.count; i++) {
		const struct function_run *run = array_at(&collector->functions, i);
		time_array *times = &comparison->functions.items[i].times[side];

		if (run->is_timed || times->count)
			*array_at(times, earlier) = run->time;
	}
}

static void describe(const struct collector *collector, const struct tree_node *root)
{
	struct comparison *comparison = collector->comparison;
	const struct trace *trace = collector->trace;
	enum side side = collector->side;
	const char **python = &comparison->sides[side].python;

	array_for_each(process, &trace->processes)
		if (process->python && !**python)
			*python = intern_string(&comparison->strings, process->python);
	array_for_each(gap, &trace->gaps) {
		*array_add(&comparison->gaps) = *gap;
		array_last(&comparison->gaps)->reason =
			intern_string(&comparison->strings, gap->reason);
	}
	array_for_each(function, &comparison->functions) {
		function->is_refused |= is_refused(collector, function->name);
		if (!function->is_seen[side])
			function->external = externals_kind(&collector->externals, function);
	}
	comparison->sides[side].has_gaps |= trace->gaps.count != 0;
	comparison->sides[side].corrects_names = trace->corrects_names;
	comparison->sides[side].lacks = (ADDITIONS_ALL & ~trace->additions) | collector->unwanted;
	comparison->sides[side].is_in_process = trace->is_in_process;
	comparison->sides[side].has_weights = trace->has_weights;
	comparison->sides[side].is_sampled = trace->sampling.period != 0;
	comparison->sides[side].times =
		times_of(trace, comparison->sides[side].times.is_net, root->total, root->tracer);
}

void collect_run(struct comparison *comparison, enum side side, const struct trace *trace,
		 const struct tree *tree, const struct rules *rules)
{
	struct collector collector = {
		.comparison = comparison,
		.side = side,
		.trace = trace,
		.tree = tree,
		.rules = rules,
		.unwanted = comparison->sides[side == BEFORE ? AFTER : BEFORE].lacks,
		.externals = externals_new(rules, comparison->sides[side].externals),
		.treatments = memory_zeroed(trace->functions.count, sizeof(struct treatment)),
	};

	array_for_each(patching, &trace->patchings)
		array_for_each(refusal, &patching->refusals)
			intern_string(&collector.refused, refusal->name);
	array_for_each(node, &tree->nodes)
		collector.treatments[node->function].calls += node->calls;
	array_add(&collector.stack)->imports = 1;
	comparison->counted_nodes.count = 0;
	tree_for_each(node, depth, tree) {
		while (collector.stack.count > depth)
			leave(&collector);
		enter(&collector, &tree->nodes.items[node]);
	}
	end_run(&collector);
	describe(&collector, &tree->nodes.items[TREE_ROOT]);
	if (comparison->sides[side].coverage != COVER_EVERYTHING)
		libraries_collect(comparison, side, trace, tree);
	externals_free(&collector.externals);
	intern_free(&collector.refused);
	free(collector.treatments);
	free(collector.stack.items);
	free(collector.functions.items);
	free(collector.edges.items);
}
