/* Holding calls against budgets. A budget is on each call of its scope, which no tree can tell. */
#pragma once

#include "utils/base/map.h"
#include "utils/gate/comparison.h"
#include "utils/gate/rules.h"

/* The worst call of one function that a budget is under. */
struct overrun {
	const struct budget *budget;
	uint32_t scope;	       /* that function, or NO_FUNCTION */
	uint64_t calls;	       /* or bytes */
	struct call_path path; /* which most of those calls took, if most took any one */
	struct source source;  /* of its last function */
	struct source caller_source;
	struct source line; /* with sites: one from which calls took that path, if known */
};

/* Why a budget that holds may not have been given all that its scope has spent, as bits. */
enum doubt {
	DOUBT_FILTERED = 1,   /* no work can be followed under -t and the like */
	DOUBT_UNLINKED = 2,   /* the trace does not say who started its threads and tasks */
	DOUBT_WORKER = 4,     /* see workers.h */
	DOUBT_MEAN = 8,	      /* see struct account in ledger.h */
	DOUBT_NO_TICKET = 16, /* work is handed on in a way that the runtime does not link */
};

#define DOUBT_OF_ANY_SCOPE (DOUBT_FILTERED | DOUBT_UNLINKED)

/* Starts zeroed, and gathers over several traces. */
struct spending {
	MAP(struct overrun) overruns; /* by budget and scope */
	struct intern matched;	      /* the addresses of the patterns that matched a frame */
	byte_array doubts;	      /* numbered as the budgets are, but it may be shorter */
};

/* Initialises the tree and fills it, as tree_collect() does, in the same walk. */
void budget_collect(struct spending *spending, const struct rules *rules,
		    struct comparison *comparison, struct tree *tree, struct trace *trace,
		    const struct filter *filter);

/* Takes the `pattern` or the `under` of a budget. */
bool budget_has_matched(const struct spending *spending, const char *pattern);

void spending_free(struct spending *spending);
