#include "utils/gate/exclusions.h"

#include "utils/format/search.h"
#include "utils/gate/upgrades.h"

enum {
	IGNORED = 1,
	IS_CALLED = 2,
	FROM_IGNORED = 4,
	FROM_OUTSIDE = 8, /* by a way that passes no ignored function */
};

/* An edge, with its caller first and in 64 bits, as search_key() needs. */
struct link {
	uint64_t caller;
	uint32_t callee;
};

typedef ARRAY(struct link) link_array;

/* Passes `mark` on from callers to callees, as far as it goes. Ignored functions stop it. */
static void spread(const link_array *links, uint8_t *marks, size_t count, unsigned mark)
{
	AUTO_FREE number_array pending = { 0 };

	for (uint32_t i = 0; i < count; i++)
		if (marks[i] & mark)
			*array_add(&pending) = i;
	while (pending.count) {
		size_t found;
		const struct link *link = search_key(links, pending.items[--pending.count], &found);

		for (; found--; link++) {
			if (!(marks[link->callee] & (mark | IGNORED))) {
				marks[link->callee] |= mark;
				*array_add(&pending) = link->callee;
			}
		}
	}
}

/*
 * Ignored functions and their callees are left out when a trace is read. A baseline that is older
 * than the `ignore` rule still has them, and they must not count as having vanished.
 */
static void mark_ignored(struct comparison *comparison, const struct rules *rules)
{
	size_t count = comparison->functions.count;
	AUTO_FREE uint8_t *marks = memory_zeroed(count, 1);
	AUTO_FREE link_array links = { 0 };

	array_for_each(edge, &comparison->edges) {
		*array_add(&links) = (struct link){ edge->caller, edge->callee };
		marks[edge->callee] |= IS_CALLED;
	}
	array_sort_by(&links, caller);
	for (size_t i = 0; i < count; i++) {
		const struct compared_function *function = &comparison->functions.items[i];

		if (i != NO_FUNCTION && rules_ignore(rules, function->name, function->alias))
			marks[i] |= IGNORED | FROM_IGNORED;
		else if (!(marks[i] & IS_CALLED))
			marks[i] |= FROM_OUTSIDE;
	}
	spread(&links, marks, count, FROM_IGNORED);
	spread(&links, marks, count, FROM_OUTSIDE);
	array_for_each(edge, &comparison->edges)
		if ((marks[edge->callee] & IGNORED) ||
		    (marks[edge->caller] & (FROM_IGNORED | FROM_OUTSIDE)) == FROM_IGNORED)
			edge->is_set_aside |= !edge->amounts[AFTER].calls;
}

static size_t minor_length(const char *version)
{
	size_t major = strcspn(version, ".");

	return version[major] ? major + 1 + strcspn(version + major + 1, ".") : major;
}

bool exclusions_has_other_minor(const struct comparison *comparison)
{
	const char *before = comparison->sides[BEFORE].python;
	const char *after = comparison->sides[AFTER].python;

	return *before && *after &&
	       (minor_length(before) != minor_length(after) ||
		strncmp(before, after, minor_length(before)) != 0);
}

/*
 * The project never calls a library's private or nested function by name, only through an operator
 * or a decorator. So even a patch release of Python may add or remove one.
 */
static bool is_private(const char *name)
{
	return strstr(name, "._") || strstr(name, ".<");
}

/* Whether only one side has the function, and a difference between the Pythons explains that. */
static bool is_pythons_change(const struct comparison *comparison,
			      const struct compared_function *function)
{
	/* A baseline does not tell the standard library from other libraries. */
	bool may_be_standard =
		function->is_seen[AFTER] ? function->is_standard : function->is_library;

	if (function->is_seen[BEFORE] == function->is_seen[AFTER])
		return false;
	if (function->is_refused && !function->is_seen[AFTER])
		return true;

	/* Which builtins can be hooked in a running interpreter depends on how it was compiled. */
	bool may_be_hidden = comparison->sides[AFTER].is_in_process && function->is_builtin;

	/* Calls that leave the process are judged by their kind, whatever their names. */
	return may_be_standard && (may_be_hidden || !function->external) &&
	       strcmp(comparison->sides[BEFORE].python, comparison->sides[AFTER].python) != 0 &&
	       (is_private(function->name) || may_be_hidden ||
		exclusions_has_other_minor(comparison));
}

/* The same for a private function that only one version of a library has. */
static bool is_librarys_change(const struct comparison *comparison,
			       const struct compared_function *function)
{
	return function->is_seen[BEFORE] != function->is_seen[AFTER] && !function->external &&
	       is_private(function->name) && upgrades_have(comparison, function);
}

void exclusions_mark(struct comparison *comparison, const struct rules *rules)
{
	array_for_each(edge, &comparison->edges) {
		const struct compared_function *callee = &comparison->functions.items[edge->callee];

		edge->is_set_aside =
			edge->varies[BEFORE] || is_pythons_change(comparison, callee) ||
			(edge->kind != EDGE_DIRECT && comparison->sides[BEFORE].is_shallow) ||
			(edge->kind == EDGE_DEEP && !callee->external) ||
			(callee->external && rules_ignore_kind(rules, callee->external)) ||
			(!rules->exact && is_librarys_change(comparison, callee));
	}
	if (rules->ignores.count)
		mark_ignored(comparison, rules);
}
