/*
 * What xtrace summary says of a trace: findings, an outline of the call tree, idle time, and the
 * functions with most self time. Times are in nanoseconds, and none but the idle ones includes idle
 * time. A summary points into its trace, which must outlive it.
 */
#pragma once

#include "utils/analysis/times.h"
#include "utils/trace/suspensions.h"

#define SUMMARY_NO_FUNCTION UINT32_MAX
#define SUMMARY_LIBRARIES 3

/* A time, and what net times take off it. */
struct summary_time {
	uint64_t time;
	uint64_t tracer;
};

enum summary_row_kind {
	SUMMARY_FRAME,	 /* a function of the project, with its recursion folded */
	SUMMARY_LIBRARY, /* a run of library frames, which begins with `function` */
	SUMMARY_IMPORT,
	SUMMARY_REST,	 /* `others` siblings that have no row */
	SUMMARY_SAMPLED, /* a sampled function, anywhere beneath the row above; see samples.h */
};

/* A row of the outline. They are in the order of a depth-first walk. */
struct summary_row {
	enum summary_row_kind kind;
	uint32_t function;
	uint32_t depth;
	uint32_t others; /* also of a frame: the rows left out between it and its parent */
	uint64_t calls;
	struct summary_time spent;

	/* Of a run or an import: the packages that it is in or that it loads, ending early with
	 * NULL. */
	const char *libraries[SUMMARY_LIBRARIES];
	uint32_t end; /* what the run ends in, or SUMMARY_NO_FUNCTION */
	uint64_t end_calls;
};

/* A function's self time, or its idle time below one waiter. */
struct summary_function {
	uint32_t function;
	uint32_t waiter; /* or SUMMARY_NO_FUNCTION */
	uint64_t calls;
	struct summary_time spent;
};

/* The CPU time that threads without traced calls spent for one host. */
struct summary_pool {
	uint64_t cpu;
	uint32_t function; /* that stands for the threads */
	uint32_t host;	   /* SUMMARY_NO_FUNCTION if it is unattributed, or spent spinning */
	uint32_t threads;
	bool is_spinning;
};

/* The bytes of a project function with the libraries that it calls, or of code outside any. */
struct summary_holder {
	uint32_t function;
	struct heap_sums bytes;
};

enum finding_kind {
	FINDING_REPEATED,
	FINDING_BLOCKED,
	FINDING_OUTLIER,
	FINDING_EXCEPTIONS,
	FINDING_GC,
	FINDING_IMPORTS,
	FINDING_STRAGGLER,
	FINDING_LEAK,
	FINDING_KINDS
};

extern const char *const summary_finding_titles[FINDING_KINDS];

/* In a finding's text, this goes before and after each name from the trace. */
#define FINDING_QUOTE '\1'

struct finding {
	enum finding_kind kind;
	uint64_t time;	   /* what is at stake */
	uint32_t function; /* where to look; this and the next may be SUMMARY_NO_FUNCTION */
	uint32_t cause;
	uint64_t count;
	uint32_t site;	    /* these two are indexes in trace->sites, or 0: where the loop calls, */
	uint32_t trip_site; /* and where the project's last line on the way to the round trip is */
	char *text;	    /* safe for a terminal, but for FINDING_QUOTE */
	const struct process *process; /* of a straggler: one that has its rank; else NULL */
	string_array command;	       /* its words, not quoted */
	uint64_t bytes;		       /* of a leak */
};

typedef ARRAY(struct summary_function) summary_functions;

struct summary {
	const struct trace *trace;
	struct times times;
	bool has_awaits;   /* it is of the logical tree */
	bool lacks_awaits; /* it would be, if that could be had */
	uint64_t wall;	   /* as recorded */
	uint64_t calls;
	uint32_t processes;
	uint32_t threads;
	struct summary_time busy; /* these two are added up over threads and tasks */
	struct summary_time idle;
	uint64_t unattributed; /* the part of `busy` that samples found outside every call */
	const char
		*adopted; /* the package that stands for the project if none of that ran, or NULL */

	bool has_rough_finding; /* the text of one has UNITS_ROUGH */

	/* The next three have the longest first, but imports are the last finding. */
	ARRAY(struct finding) findings;
	summary_functions waits;
	summary_functions functions;
	ARRAY(struct summary_row) rows;

	uint64_t sampled; /* the time that the samples stand for, without what overlaps */
	ARRAY(struct summary_pool) pools; /* longest first, but spinning last */
	uint64_t unseen; /* without samples: the time of a few long C calls, if they dominate */

	/* If the trace's heap is loaded: by the most that each had, at the peak or at the end. */
	ARRAY(struct summary_holder) holders;

	struct suspensions suspensions; /* for the tasks that were left waiting */

	struct outline *outline; /* what the rows are chosen from */
	struct intern strings;
};

/*
 * Reads the trace, as its logical tree if that differs. `words` are options for the findings'
 * commands, such as -d and the filters, or NULL; they must outlive the summary.
 */
void summary_collect(struct summary *summary, struct trace *trace, const struct filter *filter,
		     const string_array *words);

/* Whether it is the project's or a region, and no launcher such as pytest's __main__. */
bool summary_counts_as_own(const struct function *function);

/* The recorded times of the longest whole call of one of the project's functions, if it has one. */
bool summary_find_longest(const struct summary *summary, uint32_t function, uint64_t *start,
			  uint64_t *end);

/* Chooses the rows anew, so that there are at most so many. */
void summary_prune(struct summary *summary, size_t rows);

/* Writes its members, as xtrace-summary(1) describes them, into an object that is open. */
void summary_json(struct json *json, const struct summary *summary);

/* Frees most of its memory. After this it can only be read, written and freed. */
void summary_drop_outline(struct summary *summary);

void summary_free(struct summary *summary);
