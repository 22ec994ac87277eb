/* Holding calls against budgets. A budget is on each call of its scope, which no tree can tell. */
#pragma once

#include "utils/base/map.h"
#include "utils/gate/comparison.h"
#include "utils/gate/rules.h"

/* The worst call of one function that a budget is under. */
struct overrun {
	const struct budget *budget;
	uint32_t scope; /* that function, or NO_FUNCTION */
	uint64_t calls;
	struct call_path path; /* which most of those calls took, if most took any one */
	struct source source;  /* of its last function */
	struct source caller_source;
	struct source line; /* with sites: one from which calls took that path, if known */
};

/* Starts zeroed, and gathers over several traces. */
struct spending {
	MAP(struct overrun) overruns; /* by budget and scope */
	struct intern matched;	      /* the addresses of the patterns that matched a frame */
};

/* Initialises the tree and fills it, as tree_collect() does, in the same walk. */
void budget_collect(struct spending *spending, const struct rules *rules,
		    struct comparison *comparison, struct tree *tree, struct trace *trace,
		    const struct filter *filter);

/* Takes the `pattern` or the `under` of a budget. */
bool budget_has_matched(const struct spending *spending, const char *pattern);

void spending_free(struct spending *spending);
