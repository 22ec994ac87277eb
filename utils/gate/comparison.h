/*
 * Two call graphs in one table, with functions matched by name. A side is filled from a baseline
 * (baseline.h) or from traces (collect.h). All strings belong to the comparison.
 */
#pragma once

#include "utils/analysis/times.h"
#include "utils/analysis/tree.h"
#include "utils/base/map.h"
#include "utils/gate/globs.h"

enum side {
	BEFORE,
	AFTER,
	SIDES
};

enum coverage {
	COVER_OWN_CODE, /* the project and its first calls into libraries, less what is unsteady */
	COVER_ALL_CODE, /* all functions, less what is unsteady */
	COVER_EVERYTHING, /* every frame as it is */
};

/* The function that stands for no caller, or none that is the same in every run. */
#define NO_FUNCTION 0u
#define NO_EDGE UINT32_MAX

typedef ARRAY(uint64_t) time_array;

/* Relative to the project if it is inside. The file is NULL if there is no source. */
struct source {
	const char *file;
	uint32_t line;
};

/* Where a side found the functions of one name, as bits. */
enum {
	PLACE_PROJECT = 1,
	PLACE_LIBRARY = 2
};

struct compared_function {
	const char *name;
	struct aliases alias; /* only a trace tells them */
	struct source source;
	const char *external;  /* if its calls leave the process, their kind; see external.h */
	const char *library;   /* its module in `libraries`, if a trace has told that */
	uint32_t renamed_from; /* the function whose calls it has taken over; see renames.h */
	bool is_library;
	/* Only a trace tells the next four; a baseline does not. */
	bool is_standard; /* of Python's standard library */
	bool is_language; /* of the module builtins */
	bool is_builtin;
	bool is_refused; /* a trace says that it could not hook this */
	bool is_seen[SIDES];
	bool is_known; /* where one test is judged alone: the baseline of another has this */
	uint8_t places[SIDES]; /* a trace leaves it 0 if the name does not tell which code it is */
	struct counts amounts[SIDES]; /* resumes are not counted, and a baseline has no times */
	time_array times[SIDES];      /* if a time rule matches it: the total of each run */
	uint32_t main_edge;	      /* of those that lead to it, the one that changed most */
};

enum edge_kind {
	EDGE_DIRECT,
	EDGE_DEEP,   /* a call that leaves the process, which a library makes for the caller */
	EDGE_INSIDE, /* all the calls that a library's function makes for the caller; it is rough */
};

struct compared_edge {
	uint32_t caller;
	uint32_t callee;
	enum edge_kind kind;
	struct source source; /* of the callee, since several functions may have its name */
	bool is_rough;	      /* only its order of magnitude repeats */
	bool varies[SIDES];   /* between the runs of that side */
	bool is_set_aside;
	struct counts amounts[SIDES]; /* over several runs, the fewest calls */
	uint32_t path;		      /* the node that explains its change, or TREE_ROOT */
};

struct compared_path {
	uint32_t edge;
	struct counts amounts[SIDES];
};

/* How a node of a trace's tree is counted. Either edge may be NO_EDGE. */
struct counted_node {
	uint32_t direct;
	uint32_t other; /* a deep or an inside edge */
	double share;	/* what one call adds to them */
};

/* The calls along an edge that one line has made; see call_sites.h. */
struct compared_line {
	uint32_t edge;
	struct source source;
	uint64_t calls;
};

struct edge_calls {
	uint32_t edge;
	uint64_t calls;
};

struct test_side {
	uint64_t runs;			/* 0 if the side lacks the test */
	uint32_t fingerprint;		/* of its source, or 0 if that is not known */
	bool has_edited_fixture;	/* only for the side AFTER */
	ARRAY(struct edge_calls) calls; /* its share of each edge's amount */
};

struct compared_test {
	const char *name;
	struct test_side sides[SIDES];
};

struct compared_library {
	const char *module;	     /* the first part of its functions' names */
	const char *name;	     /* of its distribution */
	const char *versions[SIDES]; /* NULL where that is not known */
};

struct compared_side {
	const char *label;     /* its file or directory */
	const char *options;   /* those that decide what is counted, as a line of words */
	const char *externals; /* likewise, the user's patterns for which it has deep edges */
	const char *python;    /* the version, or "" */
	const char *project;   /* the folder that its sources start from, or NULL */
	enum coverage coverage;
	bool is_in_process;
	bool is_commit;	 /* from --against, so that no --update can change it */
	bool is_shallow; /* a baseline of format 1: it has only direct edges, and no tests */
	bool has_gaps;
	bool is_complete;      /* for diff: its gaps were all asked for */
	bool corrects_names;   /* no function of it goes by a former name */
	unsigned lacks;	       /* each enum addition whose calls it does not have */
	bool calls_extensions; /* from outside the standard library; true for a baseline */
	bool is_excerpt; /* of a longer run, which may or may not have imported a module already */
	/* Of a baseline, only `is_net` is known. Over several runs, these are the last one's. */
	struct times times;
	bool has_weights;
	bool is_sampled;
	unsigned runs; /* 0 for a baseline */
};

/* A function that is judged together with others, under the one name that they all had. */
struct folded_name {
	const char *name;
	const char *former;
};

struct comparison {
	struct compared_side sides[SIDES];
	ARRAY(struct compared_function) functions;
	ARRAY(struct compared_edge) edges;
	struct tree paths;			  /* its functions index `functions` */
	ARRAY(struct compared_path) path_amounts; /* numbered as the nodes of `paths` */
	ARRAY(struct gap) gaps;			  /* of all the traces */
	ARRAY(struct folded_name) folded;
	unsigned unjudged; /* the additions that the project called, and the other side lacks */
	MAP(struct compared_test) tests;	/* by name */
	MAP(struct compared_library) libraries; /* by module */

	/* These two are of the latest run. */
	ARRAY(struct counted_node) counted_nodes; /* numbered as the nodes of its tree */
	ARRAY(struct compared_line) lines;	  /* those with the most calls first */

	struct intern names;
	struct intern edge_keys;
	struct intern strings;
};

/* The last functions of a call path, outermost first. */
#define CALL_PATH_MAX 24

struct call_path {
	uint32_t functions[CALL_PATH_MAX];
	uint32_t count;
	bool is_cut; /* it had more before them */
};

void comparison_init(struct comparison *comparison);
void comparison_free(struct comparison *comparison);

/* These find or add an entry, and return its index. Adding moves the entries. */
uint32_t comparison_function(struct comparison *comparison, const char *name);
uint32_t comparison_edge(struct comparison *comparison, uint32_t caller, uint32_t callee);
uint32_t comparison_edge_of(struct comparison *comparison, uint32_t caller, uint32_t callee,
			    enum edge_kind kind);
uint32_t comparison_test(struct comparison *comparison, const char *name);
uint32_t comparison_path(struct comparison *comparison, uint32_t parent, uint32_t edge);

/* NO_EDGE if there is none. */
uint32_t comparison_find_edge(const struct comparison *comparison, uint32_t caller, uint32_t callee,
			      enum edge_kind kind);

/* An order that does not depend on which was called first. */
int comparison_order_edges(const struct comparison *comparison, uint32_t left, uint32_t right);

/* Whether the side has the times of a time rule. */
bool comparison_has_timed(const struct comparison *comparison, enum side side);

/* Once both sides are filled: adds up each function's calls, and finds what explains changes. */
void comparison_finish(struct comparison *comparison, bool by_time);

/* The path that ends with this edge and changed most. Without a trace, that is a guess. */
struct call_path comparison_explain(const struct comparison *comparison, uint32_t edge);

/* For building a path from its end. False if it is full. */
bool call_path_prepend(struct call_path *path, uint32_t function);

/* Whether the edge adds to its function's calls. */
static inline bool edge_is_plain(const struct compared_edge *edge)
{
	return edge->kind == EDGE_DIRECT && !edge->is_set_aside;
}

static inline int64_t amount_change(const struct counts *amounts, bool of_time)
{
	return (int64_t)(of_time ? amounts[AFTER].total - amounts[BEFORE].total
				 : amounts[AFTER].calls - amounts[BEFORE].calls);
}

static inline uint64_t change_size(int64_t change)
{
	return change < 0 ? -(uint64_t)change : (uint64_t)change;
}
