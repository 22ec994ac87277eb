/* The direct calls from one package to another, added up over any number of traces. */
#pragma once

#include "utils/analysis/signatures.h"
#include "utils/base/nearest.h"
#include "utils/trace/filter.h"

struct usage_caller {
	struct function function; /* only its name, kind, file and line */
	const char *call_file;	  /* with sites, a function is a caller for each of its lines */
	uint32_t call_line;	  /* or 0 */
	uint64_t calls;
};

/* Its strings are the usage's own, and any bytes. */
struct usage_function {
	const char *name;
	const char *public_name;
	uint64_t calls;
	ARRAY(struct usage_caller) callers;
	struct signatures signatures;
};

/* Starts zeroed, but for the two packages. */
struct usage {
	const char *from;
	const char *to;

	MAP(struct usage_function) functions; /* by name, until they are sorted */
	uint64_t calls;
	uint64_t compiled_calls;  /* those that no Python function made */
	uint64_t described_calls; /* those whose arguments were recorded */
	uint64_t operator_calls;  /* those known to be an operator's, other than indexing */
	uint64_t indexing_calls;
	bool has_sites;	 /* some trace has the lines of calls */
	bool knows_from; /* some function of a trace is in it */
	bool knows_to;
	struct intern modules; /* of all the functions, with the packages above them */
	struct trace losses;   /* it has nothing but the gaps and unchecked events of all traces */

	struct intern strings;
	MAP(uint32_t) parts; /* for each caller: 1 + its place in its list */
	struct signature_reader reader;
};

/* With `names_gaps`, each gap's reason tells of the trace's directory. */
void usage_add(struct usage *usage, struct trace *trace, const struct filter *filter,
	       bool names_gaps);

/* Puts the most calls first in every list. Nothing can be added afterwards. */
void usage_sort(struct usage *usage);

/* For a `from` or a `to` that is not known: "; did you mean 'a'?", or `otherwise`. */
struct nearest_hint usage_suggest(const struct usage *usage, const char *package,
				  const char *otherwise);

void usage_free(struct usage *usage);
