#include "utils/summary/runs.h"

/* In order: the best kind of ending that a run has names it. */
enum ending {
	ENDS_NOWHERE,
	ENDS_IN_WORK,	 /* the deepest frame that has much of its time */
	ENDS_IN_TRIP,	 /* the innermost frame of a query or the like */
	ENDS_IN_PROJECT, /* the frame that calls the project, if most of the time is there */
};

struct choice {
	enum ending ending;
	uint64_t score;
	uint32_t node;
	number_array bodies;
};

/* Of a node of the paths. */
struct inside {
	uint64_t time;	  /* busy, in the frames of its own run */
	uint64_t whole;	  /* busy, with all that it calls or hands on */
	uint64_t project; /* in the project's frames that it calls */
	uint32_t depth;
	bool has_trip; /* below it */
};

static struct inside *measure(const struct outline *outline)
{
	const struct paths *paths = &outline->paths;
	struct inside *inside = memory_zeroed(paths->tree.nodes.count, sizeof(*inside));

	for (uint32_t at = 1; at < paths->tree.nodes.count; at++)
		inside[at].depth = inside[paths_node(paths, at)->parent].depth + 1;
	for (uint32_t at = (uint32_t)paths->tree.nodes.count; at-- > 1;) {
		uint32_t parent = paths_node(paths, at)->parent, place = outline->places[at];
		uint64_t self = outline_busy_self(paths, at).time;

		inside[at].time += self;
		inside[at].whole += self;
		inside[parent].whole += inside[at].whole;
		if (place == outline->places[parent]) {
			inside[parent].time += inside[at].time;
			inside[parent].has_trip |=
				inside[at].has_trip || blocking_is_trip(paths_role(paths, at));
		} else if (outline->of_node.items[place].kind == SUMMARY_FRAME) {
			inside[parent].project += inside[at].whole;
		}
	}
	return inside;
}

static void consider(struct choice *choice, const struct outline *outline, uint32_t at,
		     const struct inside *inside)
{
	const struct tree_node *run = &outline->tree.nodes.items[outline->places[at]];
	struct choice offer = { ENDS_NOWHERE, .node = at, .bodies = choice->bodies };

	if (inside->project && inside->project >= run->total / 10) {
		offer.ending = ENDS_IN_PROJECT;
		offer.score = inside->project;
	} else if (blocking_is_trip(paths_role(&outline->paths, at)) && !inside->has_trip &&
		   inside->time >= run->total / 100) {
		offer.ending = ENDS_IN_TRIP;
		offer.score = inside->time;
	} else if (inside->time > run->self / 5 * 2) {
		offer.ending = ENDS_IN_WORK;
		offer.score = inside->depth;
	}
	if (offer.ending > choice->ending ||
	    (offer.ending == choice->ending && offer.score > choice->score))
		*choice = offer;
}

/*
 * The packages on the way to `end`: the first and the last of a run that the project calls, and
 * the last few of one that begins a thread. The standard library's count only if there is no other.
 */
static void name_libraries(struct summary *summary, struct summary_row *row, uint32_t end)
{
	const struct outline *outline = summary->outline;
	AUTO(intern_free) struct intern seen = { 0 };
	AUTO_FREE string_array packages = { 0 }; /* innermost first */
	const char *first = NULL;

	for (uint32_t at = end; at && outline->places[at] == outline->places[end];
	     at = paths_node(&outline->paths, at)->parent) {
		const struct function *function = paths_function(&outline->paths, at);

		if (function->is_stdlib || function->is_own ||
		    (function->file[0] != '/' && function->kind != FUNCTION_KIND_R) ||
		    (function->kind == FUNCTION_KIND_BUILTIN && at != end))
			continue;
		first = function->package;
		if (intern_add_new(&seen, &first, sizeof(first)))
			*array_add(&packages) = first;
	}
	if (!packages.count) {
		row->libraries[0] = summary->trace->functions.items[row->function].package;
	} else if (row->depth) {
		row->libraries[0] = first;
		row->libraries[1] = packages.items[0] != first ? packages.items[0] : NULL;
	} else {
		for (size_t count = MIN(packages.count, SUMMARY_LIBRARIES), i = 0; i < count; i++)
			row->libraries[i] = packages.items[count - 1 - i];
	}
}

void runs_name_imports(const struct paths *paths, const number_array *bodies,
		       const char *packages[SUMMARY_LIBRARIES])
{
	struct share {
		const char *package;
		uint64_t time;
	};
	AUTO_FREE_MAP MAP(struct share) shares = { 0 };

	array_for_each(at, bodies) {
		const char *package = paths_function(paths, *at)->package;
		struct share *share = map_at(&shares, &package, sizeof(package));

		share->package = package;
		share->time += paths_node(paths, *at)->total;
	}
	array_sort_by(&shares, time);
	for (size_t i = 0; i < SUMMARY_LIBRARIES && i < shares.count; i++)
		if (shares.items[shares.count - 1 - i].time >= array_last(&shares)->time / 10)
			packages[i] = shares.items[shares.count - 1 - i].package;
}

/* A decorator's wrapper, as the first frame, is less use than the function that it wraps. */
static uint32_t unwrap(const struct outline *outline, const struct summary_row *row, uint32_t end)
{
	const struct paths *paths = &outline->paths;
	uint32_t first = row->function;

	if (!strstr(paths->trace->functions.items[first].qualname, ".<locals>."))
		return first;
	for (uint32_t at = end; at && outline->places[at] == outline->places[end];
	     at = paths_node(paths, at)->parent)
		if (paths_node(paths, at)->calls == row->calls &&
		    !strstr(paths_function(paths, at)->qualname, ".<locals>."))
			first = paths_node(paths, at)->function;
	return first;
}

static void finish(struct summary *summary, struct summary_row *row, uint32_t place,
		   const struct choice *choice)
{
	const struct paths *paths = &summary->outline->paths;
	uint32_t end = paths_node(paths, choice->node)->function;

	name_libraries(summary, row, choice->node);
	row->function = unwrap(summary->outline, row, choice->node);
	if (!choice->ending || end == row->function)
		return;
	row->end = end;
	for (uint32_t at = 1; at < paths->tree.nodes.count; at++)
		if (summary->outline->places[at] == place && paths_node(paths, at)->function == end)
			row->end_calls += paths_node(paths, at)->calls;
}

void runs_describe(struct summary *summary, const uint32_t *shown)
{
	const struct outline *outline = summary->outline;
	const struct paths *paths = &outline->paths;
	AUTO_FREE struct inside *inside = measure(outline);
	AUTO_FREE struct choice *choices = memory_zeroed(summary->rows.count, sizeof(*choices));
	AUTO_FREE uint32_t *rows = memory_zeroed(outline->tree.nodes.count, sizeof(*rows));

	for (uint32_t i = 0; i < summary->rows.count; i++)
		rows[shown[i]] = i + 1;
	for (uint32_t at = 1; at < paths->tree.nodes.count; at++) {
		uint32_t row = rows[outline->places[at]], parent = paths_node(paths, at)->parent;
		uint32_t importer = rows[outline->places[parent]];

		if (row && summary->rows.items[row - 1].kind == SUMMARY_LIBRARY)
			consider(&choices[row - 1], outline, at, &inside[at]);
		if (importer && summary->rows.items[importer - 1].kind == SUMMARY_IMPORT &&
		    paths_is(paths, at, TRAIT_BODY) && !paths_is(paths, parent, TRAIT_BODY))
			*array_add(&choices[importer - 1].bodies) = at;
	}
	for (size_t i = 0; i < summary->rows.count; i++) {
		struct summary_row *row = &summary->rows.items[i];

		if (row->kind == SUMMARY_LIBRARY)
			finish(summary, row, shown[i], &choices[i]);
		runs_name_imports(paths, &choices[i].bodies, row->libraries);
		free(choices[i].bodies.items);
	}
}
