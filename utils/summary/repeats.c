/*
 * The search for an N+1: a loop, within one call of the project's, that makes a round trip in each
 * turn. A loop that only computes is what programs do, and is no finding.
 */
#include <fnmatch.h>
#include <inttypes.h>

#include "utils/base/file.h"
#include "utils/summary/findings.h"

#define MANY 10

/* In percent: the loop's share of its caller's time, and of all the work. */
#define CALLER_SHARE 20
#define WORK_SHARE 1

/* One node whose calls repeat, and the most telling thing that they do. */
struct loop {
	uint32_t trip;
	uint64_t trips;
	enum blocking_role role;
};

/* What a node and all its callees have together. */
struct below {
	uint64_t idle_calls;
	uint64_t imports; /* their time */
};

/* The first words of the names of functions that get data. The first few say so by themselves. */
static const char *const verbs[] = { "query",  "fetch", "sql",	  "get",     "load",
				     "lookup", "find",	"select", "execute", "request" };
#define SURE_VERBS 3

/* Anything that leaves the process takes longer. */
#define SHORTEST_TRIP 20000

static bool is_named_with(const struct paths *paths, uint32_t at, size_t verb_count)
{
	const char *name = paths_function(paths, at)->qualname, *dot = strrchr(name, '.');

	name = dot ? dot + 1 : name;
	name += strspn(name, "_");
	for (size_t i = 0; paths_is(paths, at, TRAIT_OWN) && i < verb_count; i++)
		if (strncmp(name, verbs[i], strlen(verbs[i])) == 0 &&
		    strchr("_(", name[strlen(verbs[i])]))
			return true;
	return false;
}

/*
 * Whether the node may be a round trip. A function such as fetch_user() may reach a store that is
 * not in the table, and one such as get_user() that sleeps stands in for a store.
 */
static bool is_trip(const struct paths *paths, uint32_t at)
{
	const struct tree_node *node = paths_node(paths, at);
	enum blocking_role role = paths_role(paths, at);

	if (paths->idle.nodes[at].is_idle)
		return false;
	if (role == BLOCKING_SLEEP)
		return is_named_with(paths, node->parent, COUNT_OF(verbs));
	return blocking_is_trip(role) || role == BLOCKING_READ ||
	       (node->total / SHORTEST_TRIP >= node->calls && is_named_with(paths, at, SURE_VERBS));
}

/* Whether the loop takes its turns from outside, as a server's or a test client's does. */
static bool serves(const struct paths *paths, const struct below *below, uint32_t loop,
		   uint32_t trip)
{
	uint32_t parent = paths_node(paths, loop)->parent;

	if (below[parent].idle_calls >= paths_node(paths, loop)->calls / 4)
		return true;

	/* The project's own loop may start an event loop in each turn, as with asyncio.run(). */
	for (uint32_t at = trip, caller = findings_own_caller(paths, parent); at != caller;
	     at = paths_node(paths, at)->parent)
		if (paths_role(paths, at) == BLOCKING_JOB ||
		    (blocking_is_loop(paths_role(paths, at)) &&
		     !paths_is(paths, parent, TRAIT_OWN)))
			return true;
	return false;
}

/* Each step of a generator is a frame of its own, so only the counts show a loop that yields. */
static uint64_t count_repeats(const struct paths *paths, uint32_t at)
{
	const struct tree_node *node = paths_node(paths, at);
	const struct tree_node *parent = paths_node(paths, node->parent);

	return MAX(paths->of_node.items[at].most_repeats,
		   parent->resumes && parent->calls ? node->calls / parent->calls : 0);
}

/* The innermost node, from the trip's up, whose repeats make many trips. TREE_ROOT if none does. */
static uint32_t find_loop(const struct paths *paths, uint32_t trip)
{
	uint64_t trips = paths_node(paths, trip)->calls;

	for (uint32_t at = trip; at != TREE_ROOT && !paths_is(paths, at, TRAIT_IMPORT);
	     at = paths_node(paths, at)->parent) {
		uint64_t repeats = count_repeats(paths, at);
		uint64_t calls = paths_node(paths, at)->calls;

		if (repeats >= MANY && (double)repeats * (double)trips >= MANY * (double)calls &&
		    trips >= calls / 10)
			return at;
	}
	return TREE_ROOT;
}

/* A driver may do a query's work only when the rows are asked for, as sqlite3 does. */
static uint64_t time_with_fetches(const struct paths *paths, uint32_t at)
{
	uint64_t time = paths_node(paths, at)->total;

	if (paths_role(paths, at) != BLOCKING_QUERY)
		return time;
	paths_for_each_child(other, paths, paths_node(paths, at)->parent)
		if (fnmatch("*[cC]ursor.fetch*", paths_function(paths, other)->name, 0) == 0)
			time += paths_node(paths, other)->total;
	return time;
}

static bool is_worth_telling(const struct search *search, const struct below *below, uint32_t at,
			     const struct loop *loop)
{
	const struct paths *paths = search->paths;
	const struct tree_node *node = paths_node(paths, at);
	uint32_t caller = findings_own_caller(paths, node->parent);
	uint64_t whole = paths_node(paths, caller)->total, time = time_with_fetches(paths, at);

	if (!caller || time < (whole - MIN(below[caller].imports, whole)) / 100 * CALLER_SHARE ||
	    time < search->work / 100 * WORK_SHARE)
		return false;

	/* Calls that overlap do not wait for each other, but queries still load the database. */
	if (node->total > whole + whole / 2 && loop->role != BLOCKING_QUERY)
		return false;

	/* A sleep or a read in the loop itself polls, or reads a stream. */
	return blocking_is_trip(loop->role) ||
	       (paths_is(paths, at, TRAIT_OWN) &&
		paths_node(paths, loop->trip)->total >= node->total / 2);
}

/* A driver's own function says more than the frameworks' wrappers of it. */
static uint32_t innermost_of(const struct paths *paths, uint32_t trip)
{
	uint32_t best = trip, depth = 0;

	for (uint32_t at = trip; (at = tree_next(&paths->tree, at, trip, &depth)) != TREE_ROOT;)
		if (paths_role(paths, trip) == BLOCKING_QUERY &&
		    paths_role(paths, at) == BLOCKING_QUERY &&
		    paths_node(paths, at)->calls == paths_node(paths, trip)->calls)
			best = at;
	return best;
}

/* The innermost call that the project's code makes on the way to a node. */
static const struct path *find_own_call(const struct paths *paths, uint32_t at)
{
	while (at && !paths_is(paths, paths_node(paths, at)->parent, TRAIT_OWN))
		at = paths_node(paths, at)->parent;
	return &paths->of_node.items[at];
}

static void say_site(struct search *search, struct finding *finding, const char *word,
		     const struct path *call)
{
	const struct call_site *site =
		call->site ? &search->paths->trace->sites.items[call->site] : NULL;
	AUTO_FREE char *place =
		site ? memory_format("%s:%u", path_base(site->file), site->line) : NULL;

	if (site)
		findings_say(finding, " %s %s%s", word, findings_quote(search, place),
			     call->has_other_sites ? " and other lines" : "");
}

static void say_counts(struct search *search, struct finding *finding, uint32_t caller, uint32_t at)
{
	uint64_t calls = paths_node(search->paths, at)->calls;
	uint64_t callers = MAX(paths_node(search->paths, caller)->calls, 1);
	uint64_t most = search->paths->of_node.items[at].most_repeats;

	findings_say(finding, " calls %s ", findings_name(search, at));
	if (callers == 1)
		findings_say(finding, "%" PRIu64 " times in one call", calls);
	else if (most * callers == calls)
		findings_say(finding, "%" PRIu64 " times in each of its %" PRIu64 " calls", most,
			     callers);
	else if (most * callers > calls)
		findings_say(finding, "up to %" PRIu64 " times a call, %" PRIu64 " in all", most,
			     calls);
	else
		findings_say(finding, "%" PRIu64 " times in its %" PRIu64 " calls", calls, callers);
}

static void tell(struct search *search, uint32_t at, const struct loop *loop)
{
	static const char *const deeds[] = {
		[BLOCKING_SLEEP] = "waits",	 [BLOCKING_READ] = "reads",
		[BLOCKING_QUERY] = "queries",	 [BLOCKING_REQUEST] = "requests",
		[BLOCKING_COMMAND] = "commands",
	};
	const struct paths *paths = search->paths;
	const struct tree_node *node = paths_node(paths, at);
	uint32_t caller = findings_own_caller(paths, node->parent);
	uint32_t trip = innermost_of(paths, loop->trip);

	/* What a library repeats inside itself would mean nothing to the reader. */
	uint32_t repeated =
		paths_is(paths, node->parent, TRAIT_OWN) || paths_is(paths, at, TRAIT_OWN) ? at
											   : trip;
	struct finding *finding = findings_add(search, FINDING_REPEATED, caller, repeated,
					       node->total, paths_node(paths, repeated)->calls);

	finding->site = find_own_call(paths, at)->site;
	finding->trip_site = find_own_call(paths, trip)->site;
	findings_say(finding, "%s", findings_name(search, caller));
	say_site(search, finding, "at", find_own_call(paths, at));
	say_counts(search, finding, caller, repeated);
	findings_say(finding, ", for %s", findings_time(search, node->total, node->tracer));
	if (repeated != trip && loop->role)
		findings_say(finding, ": %" PRIu64 " %s in %s", paths_node(paths, trip)->calls,
			     deeds[loop->role], findings_name(search, trip));
	if (finding->trip_site != finding->site)
		say_site(search, finding, "from", find_own_call(paths, trip));
	if (!paths->trace->sites.count)
		findings_say(finding, "; record --call-sites gives the line");
	findings_suggest(search, finding, "graph", findings_pattern(search, caller),
			 paths_is(paths, node->parent, TRAIT_OWN) ? "--own-code" : "--min-share=2",
			 NULL);
	for (; at != caller; at = paths_node(paths, at)->parent)
		search->marks[at] |= NODE_EXPLAINED;
}

static bool is_better(const struct loop *offer, const struct loop *kept)
{
	if (!kept->trip || blocking_is_trip(offer->role) != blocking_is_trip(kept->role))
		return !kept->trip || blocking_is_trip(offer->role);
	return !offer->role != !kept->role ? !kept->role : offer->trips > kept->trips;
}

/* A loop around an N+1 repeats its first query too, which is not the one to mend. */
static void tell_of_innermost(struct search *search, const struct loop *loops)
{
	const struct paths *paths = search->paths;
	AUTO_FREE uint64_t *told = memory_zeroed(paths->tree.nodes.count, sizeof(*told));

	for (uint32_t at = (uint32_t)paths->tree.nodes.count; at-- > 1;) {
		if (loops[at].trips > told[at]) {
			tell(search, at, &loops[at]);
			told[at] = loops[at].trips;
		}
		told[paths_node(paths, at)->parent] += told[at];
	}
}

/* Malloc'd, by node. */
static struct below *measure_below(const struct paths *paths)
{
	struct below *below = memory_zeroed(paths->tree.nodes.count, sizeof(*below));

	for (uint32_t at = (uint32_t)paths->tree.nodes.count; at-- > 1;) {
		const struct tree_node *node = paths_node(paths, at);

		below[at].idle_calls += paths->idle.nodes[at].is_first ? node->calls : 0;
		below[node->parent].idle_calls += below[at].idle_calls;
		below[node->parent].imports +=
			paths_is(paths, at, TRAIT_IMPORT) ? node->total : below[at].imports;
	}
	return below;
}

void repeats_search(struct search *search)
{
	const struct paths *paths = search->paths;
	size_t count = paths->tree.nodes.count;
	AUTO_FREE struct loop *loops = memory_zeroed(count, sizeof(*loops));
	AUTO_FREE struct below *below = measure_below(paths);
	AUTO_FREE bool *is_in_trip = memory_zeroed(count, sizeof(*is_in_trip));

	for (uint32_t at = 1; at < count; at++) {
		const struct tree_node *node = paths_node(paths, at);
		struct loop offer = { at, node->calls, paths_role(paths, at) };

		/* A test client's request runs a handler, which has trips of its own. */
		is_in_trip[at] = !paths_is(paths, node->parent, TRAIT_OWN) &&
				 (is_in_trip[node->parent] ||
				  blocking_is_trip(paths_role(paths, node->parent)));
		if (node->calls < MANY || is_in_trip[at] || !is_trip(paths, at))
			continue;

		uint32_t loop = find_loop(paths, at);

		if (loop && is_better(&offer, &loops[loop]) && !serves(paths, below, loop, at) &&
		    is_worth_telling(search, below, loop, &offer))
			loops[loop] = offer;
	}
	tell_of_innermost(search, loops);
}
