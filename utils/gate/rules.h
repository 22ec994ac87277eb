/* What a check demands, from flags and from rules files. xtrace-check(1) has the syntax. */
#pragma once

#include "utils/base/error.h"
#include "utils/gate/globs.h"
#include "utils/trace/heap_sums.h"

/* How far a count or a time may rise: a share of it, and a fixed amount on top. */
struct tolerance {
	double percent;
	uint64_t amount; /* calls, or nanoseconds */
};

struct tolerance_rule {
	const char *pattern;
	struct tolerance tolerance;
};

struct budget {
	const char *pattern;
	const char *under; /* or NULL for the whole trace */
	uint64_t limit;
	bool is_ban;	    /* it was written as `forbid` */
	enum weight weight; /* of a limit in bytes; WEIGHT_TIME for one of calls */
};

/* Calls of the matching functions leave the process. */
struct external_rule {
	const char *pattern;
	const char *kind; /* a word in lower case, such as "sql" */
};

/* Those up to USE_BAN are a budget's. */
enum pattern_use {
	USE_BUDGET, /* its pattern or its scope */
	USE_BAN,    /* the pattern of a budget of no calls */
	USE_IGNORE,
	USE_TOLERANCE,
	USE_TIME,
	USE_EXTERNAL,
};

/* One pattern of one rule. */
struct mention {
	const char *pattern;
	enum pattern_use use;
	const char *keyword;
	const char *under;  /* for a budget's own pattern: its scope, or NULL */
	const char *origin; /* such as "calls.rules:3" or "--forbid" */
};

/* An array of rules, with an index from their patterns to their places in it. */
#define RULE_ARRAY(type)                                                                           \
	struct {                                                                                   \
		__typeof__(type) *items;                                                           \
		size_t count;                                                                      \
		size_t capacity;                                                                   \
		struct globs index;                                                                \
	}

typedef RULE_ARRAY(struct tolerance_rule) tolerance_array;

/* Starts zeroed. */
struct rules {
	bool exact;
	bool all_code;
	bool has_tolerance;
	struct tolerance tolerance; /* for functions that `tolerances` does not match */
	tolerance_array tolerances;
	tolerance_array times;
	ARRAY(struct budget) budgets;
	RULE_ARRAY(const char *) ignores;
	RULE_ARRAY(struct external_rule) externals;
	ARRAY(struct mention) mentions;
	struct intern strings; /* so patterns with one text have one address */
};

/* Adds the rule of a flag: `keyword` is its name, and `value` the rest of a line in a file. */
bool rules_add(struct rules *rules, const char *keyword, const char *value, struct error *error);

bool rules_read_file(struct rules *rules, const char *path, struct error *error);
void rules_free(struct rules *rules);

bool rules_need_memory(const struct rules *rules);

/* globs.h says how patterns match.  */
bool rules_ignore(const struct rules *rules, const char *name, struct aliases alias);

/* These give that of the last rule that matches, or NULL. */
const char *rules_external_kind(const struct rules *rules, const char *name, struct aliases alias);
const struct tolerance *tolerance_find(const tolerance_array *rules, const char *name,
				       struct aliases alias);

/* For a kind of external call, such as "sql". Only a rule that has <sql> as its pattern counts. */
bool rules_ignore_kind(const struct rules *rules, const char *kind);
const struct tolerance *rules_kind_tolerance(const struct rules *rules, const char *kind);

/* Whether the pattern is such a kind: a usual one, or that of an external rule. */
bool rules_is_kind(const struct rules *rules, const char *pattern);

/* Such as "20%", "3" or "20%+3"; or for a time, "10%+1ms". */
bool tolerance_parse(const char *text, bool is_time, struct tolerance *tolerance,
		     struct error *error);

/* How much may be added to `base`. */
uint64_t tolerance_allowance(const struct tolerance *tolerance, uint64_t base);
