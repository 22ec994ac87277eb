/*
 * The summary's one pass over a trace: a call tree, with what the findings need to know of single
 * calls. For this folder alone.
 *
 * Imports have most of a program's call paths, and the summary shows none of them. So all the
 * library frames inside a library's module body are children of that body, and the total of each is
 * its self time.
 */
#pragma once

#include "utils/analysis/histogram.h"
#include "utils/analysis/idle.h"
#include "utils/base/map.h"
#include "utils/waits/waits.h"

#define PATHS_SLOWEST 8

/* A call, or a part of one. `start` and `end` are as recorded, and `duration` may be net. */
struct span {
	uint64_t duration;
	uint64_t start;
	uint64_t end;
	uint32_t process;
	uint32_t node;
};

/* Beside a node of the tree. */
struct path {
	uint64_t longest; /* of its frames */
	uint64_t longest_end;
	uint64_t raised;
	uint64_t waited;       /* as for idle_find_with(); it may wrap until all parts are merged */
	uint64_t most_repeats; /* the most calls that it had within one frame of its parent */
	uint32_t site;	       /* of a call that repeats, if the trace has call sites */
	bool has_other_sites;
	bool has_awaited;  /* in one of its frames, or below */
	bool hides_await;  /* a filter has left one out, so its stalls are not known */
	bool is_handed_on; /* it ran in another thread or task than its parent */

	/* For paths.c alone. */
	uint32_t last_site;
	uint64_t repeats;
	uint64_t repeats_in; /* the parent's `exits` while those were counted */
	uint64_t exits;

	uint32_t spread; /* 1 + an index in `spreads`, or 0 */
};

/* The whole calls of one of the project's functions, or of one that has TRAIT_SIFTED. */
struct spread {
	uint32_t function;
	struct histogram durations;
	struct span slowest[PATHS_SLOWEST]; /* longest first */
};

/* How often a coroutine of the project ran for long without awaiting. */
struct stall {
	struct span longest;
	uint64_t count;
	uint64_t total;
};

/* Calls within a frame that crosses a cut between parts. Merging adds them up. */
struct cut_repeats {
	uint32_t node;
	uint64_t count;
	bool has_ended; /* the parent's frame, within the part */
};

/* A shorter run is no stall, and a shorter pause explains no slow call. */
#define PATHS_SHORTEST_STALL 50000000u
#define PATHS_SHORTEST_PAUSE 1000000u

enum path_trait {
	TRAIT_OWN = 1,	  /* the project's or a region, and no launcher such as pytest's __main__ */
	TRAIT_INLINE = 2, /* a comprehension, which people count as part of its function */
	TRAIT_BODY = 4,	  /* of a module */
	TRAIT_IMPORT = 8,
	TRAIT_GC = 16,
	TRAIT_COROUTINE = 32,
	TRAIT_AWAIT = 64,
	TRAIT_SIFTED =
		128, /* --keep-slow has dropped some of its calls, or it stands in for those */
};

struct paths {
	const struct trace *trace;
	uint8_t *traits;	   /* by function */
	const struct waits *waits; /* only those that `waited` counts; or NULL */
	bool is_net;

	struct tree tree;
	ARRAY(struct path) of_node;
	MAP(struct spread) spreads; /* by function */
	MAP(struct stall) stalls;   /* by node */
	ARRAY(struct span) pauses;  /* imports and collections */
	struct idle idle;

	uint64_t first; /* the times of the first and last events */
	uint64_t last;
	bool has_links;	      /* there was an await, or work that was handed on */
	bool has_open_await;  /* a task was left waiting */
	number_array threads; /* indexes of those that had events, in order and perhaps repeated */

	ARRAY(struct cut_repeats) cuts; /* for paths.c alone */
};

void paths_collect(struct paths *paths, struct trace *trace, const struct filter *filter);
void paths_free(struct paths *paths);

static inline const struct tree_node *paths_node(const struct paths *paths, uint32_t at)
{
	return &paths->tree.nodes.items[at];
}

static inline const struct function *paths_function(const struct paths *paths, uint32_t at)
{
	return &paths->trace->functions.items[paths_node(paths, at)->function];
}

/* Whether the node's function has any of these traits. The root has none, and no role. */
static inline bool paths_is(const struct paths *paths, uint32_t at, unsigned traits)
{
	return at != TREE_ROOT && (paths->traits[paths_node(paths, at)->function] & traits);
}

static inline enum blocking_role paths_role(const struct paths *paths, uint32_t at)
{
	return at == TREE_ROOT ? BLOCKING_NONE : paths->idle.roles[paths_node(paths, at)->function];
}

#define paths_for_each_child(child, paths, at)                                                     \
	for (uint32_t child = paths_node((paths), (at))->first_child; (child) != TREE_ROOT;        \
	     (child) = paths_node((paths), (child))->next_sibling)
