/* The budgets as they apply to one trace: which concern a function, and which a bill breaks. */
#pragma once

#include "utils/gate/bill.h"
#include "utils/gate/budget.h"

/* Patterns are numbered from 1. As a scope, this one stands for the whole trace. */
#define NO_PATTERN 0u

/* What the budgets make of one function. */
struct concern {
	number_array callees; /* the patterns that count its calls */
	number_array scopes;  /* those that budgets are under */
	bool is_known;
	bool is_seen;
	bool is_collection;
};

struct meter_pattern {
	const char *text;
	bool is_callee;
	bool is_scope;
	uint8_t callee_doubts; /* enum doubt: it is called in such work */
	uint8_t scope_doubts;  /* it may have handed on such work */
};

struct meters {
	struct spending *spending;
	struct comparison *comparison;
	const struct trace *trace;
	const struct rules *rules;
	struct tree paths; /* has the nodes that charges vote for */
	MAP(struct meter_pattern) patterns;
	struct globs index;
	MAP(number_array) budgets; /* by scope and pattern: indexes in the rules */
	struct concern *concerns;  /* by function */
	uint32_t *scratch;	   /* see bill.h */
	bool has_scopes;
};

void meters_init(struct meters *meters, struct spending *spending, const struct rules *rules,
		 struct comparison *comparison, const struct trace *trace);

/* That of a budget's `pattern` or `under`. */
uint32_t meters_number(struct meters *meters, const char *text);

/* Gives the spending its doubts, and frees the rest. */
void meters_end(struct meters *meters);

/* For meters_concern() alone. */
void meters_match(struct meters *meters, uint32_t function);

static inline const struct concern *meters_concern(struct meters *meters, uint32_t function)
{
	if (!meters->concerns[function].is_known)
		meters_match(meters, function);
	return &meters->concerns[function];
}

/* The function has a frame that the filters pass, so its patterns have matched. */
void meters_see(struct meters *meters, uint32_t function);

/* The function is called in work that no scope can be given, for this reason. */
void meters_doubt(struct meters *meters, uint32_t function, enum doubt doubt);

/*
 * Holds a bill to the budgets under the pattern `scope`, which `function` matches. It is what so
 * many calls of that function have spent together, and their mean is judged.
 */
void meters_judge(struct meters *meters, struct bill *bill, uint32_t scope, uint32_t function,
		  uint64_t calls);
