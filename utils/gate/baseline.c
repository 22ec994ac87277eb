#include "utils/gate/baseline_format.h"

/* Rough counts are rounded up to a power of this, so that they seldom change the file. */
#define ROUGH_STEP 4

uint64_t baseline_round(uint64_t calls)
{
	uint64_t rounded = BASELINE_ROUGH_MIN;

	while (rounded < calls && rounded <= UINT64_MAX / ROUGH_STEP)
		rounded *= ROUGH_STEP;
	return calls > BASELINE_ROUGH_MIN ? rounded : 0;
}

const char *baseline_kind_suffix(enum edge_kind kind)
{
	return kind == EDGE_DEEP ? " deep" : kind == EDGE_INSIDE ? " inside" : "";
}

enum edge_kind baseline_kind_at(const word_array *words, size_t index)
{
	for (enum edge_kind kind = EDGE_DEEP; kind <= EDGE_INSIDE; kind++)
		if (words_match(words, index, baseline_kind_suffix(kind) + 1))
			return kind;
	return EDGE_DIRECT;
}

/* Git's are of seven characters, unless it is told to make them longer. */
bool baseline_is_conflict_marker(const char *word)
{
	size_t length = strspn(word, (const char[]){ *word, '\0' });

	return length >= strlen("<<<<<<<") && !word[length] && strchr("<=|>", *word);
}

uint32_t baseline_add_edge(struct comparison *comparison, enum side side, uint32_t caller,
			   uint32_t callee, enum edge_kind kind, bool is_library)
{
	struct compared_function *functions = comparison->functions.items;

	functions[caller].is_seen[side] = true;
	functions[callee].is_library = is_library;
	if (kind == EDGE_DIRECT) {
		functions[callee].is_seen[side] = true;
		functions[callee].places[side] |= is_library ? PLACE_LIBRARY : PLACE_PROJECT;
	}
	return comparison_edge_of(comparison, caller, callee, kind);
}
