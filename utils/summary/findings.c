#include "utils/summary/findings.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "utils/summary/runs.h"

#define MAX_OF_A_KIND 3

/* A longer name is matched by its end, so that a command fits a line. */
#define LONGEST_PATTERN 60

#define LEAST_IMPORTS (100 * FINDINGS_MS)
#define LEAST_GC (10 * FINDINGS_MS)
#define LONG_COLLECTION (100 * FINDINGS_MS)
#define LEAST_EXCEPTIONS 1000

/* In percent of the time: what earns a finding. */
#define IMPORTS_SHARE 20
#define GC_SHARE 10
#define EXCEPTIONS_SHARE 2

struct finding *findings_add(struct search *search, enum finding_kind kind, uint32_t node,
			     uint32_t cause, uint64_t time, uint64_t count)
{
	struct finding *finding = array_add(&search->summary->findings);

	*finding = (struct finding){
		kind,
		time,
		node ? paths_node(search->paths, node)->function : SUMMARY_NO_FUNCTION,
		cause ? paths_node(search->paths, cause)->function : SUMMARY_NO_FUNCTION,
		count,
		.text = memory_string(""),
	};
	return finding;
}

void findings_say(struct finding *finding, const char *format, ...)
{
	va_list arguments;
	char *added;

	va_start(arguments, format);
	memory_check(vasprintf(&added, format, arguments) < 0 ? NULL : added);
	va_end(arguments);
	memory_replace(&finding->text, memory_format("%s%s", finding->text, added));
	free(added);
}

void findings_suggest(struct search *search, struct finding *finding, const char *name, ...)
{
	va_list arguments;

	*array_add(&finding->command) = "xtrace";
	*array_add(&finding->command) = name;
	if (search->words)
		array_append(&finding->command, search->words->items, search->words->count);
	if (search->summary->has_awaits && !search->filter->awaits && strcmp(name, "graph") == 0)
		*array_add(&finding->command) = "--awaits";
	va_start(arguments, name);
	for (const char *word; (word = va_arg(arguments, const char *));)
		*array_add(&finding->command) = word;
	va_end(arguments);
}

/* Frees the text. */
static const char *keep(struct search *search, char *text)
{
	const char *kept = intern_string(&search->summary->strings, text);

	free(text);
	return kept;
}

const char *findings_quote(struct search *search, const char *text)
{
	AUTO_FREE char *safe = text_escape(text, TEXT_TERMINAL);

	return keep(search, memory_format("%c%s%c", FINDING_QUOTE, safe, FINDING_QUOTE));
}

const char *findings_name(struct search *search, uint32_t node)
{
	return findings_quote(search, function_shown(paths_function(search->paths, node)));
}

const char *findings_time(struct search *search, uint64_t time, uint64_t tracer)
{
	bool is_rough = times_is_rough(&search->summary->times, time, tracer);

	search->summary->has_rough_finding |= is_rough;
	return keep(search,
		    memory_format("%s%s", is_rough ? UNITS_ROUGH : "", units_time(time).text));
}

static bool can_be_shown(const char *text, size_t size)
{
	AUTO_FREE char *copy = memory_format("%.*s", (int)size, text);
	AUTO_FREE char *safe = text_escape(copy, TEXT_TERMINAL);

	return strcmp(copy, safe) == 0;
}

/* What a terminal cannot show becomes a wildcard, as does a dash that would begin an option. */
const char *findings_pattern(struct search *search, uint32_t node)
{
	const char *name = function_shown(paths_function(search->paths, node));
	bool is_regex = search->filter->regex;
	size_t length = strlen(name),
	       skipped = length > LONGEST_PATTERN ? length - LONGEST_PATTERN : 0;
	const char *any = is_regex ? ".*" : "*";
	AUTO_FREE byte_array pattern = { 0 };

	while ((name[skipped] & 0xc0) == 0x80)
		skipped++;

	bool ends_in_any = skipped || *name == '-';

	array_append(&pattern, "^", is_regex);
	array_append(&pattern, any, ends_in_any ? strlen(any) : 0);
	for (const char *c = name + skipped; *c; c += length) {
		for (length = 1; (c[length] & 0xc0) == 0x80;)
			length++;

		bool is_shown = can_be_shown(c, length);

		if (is_shown) {
			array_append(&pattern, "\\", pattern_is_special(*c, is_regex));
			array_append(&pattern, c, length);
		} else if (!ends_in_any) {
			array_append(&pattern, any, strlen(any));
		}
		ends_in_any = !is_shown;
	}
	array_append(&pattern, "$", is_regex);
	array_add(&pattern);
	return intern_string(&search->summary->strings, (const char *)pattern.items);
}

uint32_t findings_own_caller(const struct paths *paths, uint32_t node)
{
	while (node && (!paths_is(paths, node, TRAIT_OWN) || paths_is(paths, node, TRAIT_INLINE)))
		node = paths_node(paths, node)->parent;
	return node;
}

static double percent_of(uint64_t part, uint64_t whole)
{
	return 100 * (double)part / (double)MAX(MAX(whole, part), 1);
}

/* Iteration, attribute look-up and non-blocking I/O all raise as a matter of course. */
static bool raises_by_design(const struct paths *paths, uint32_t at)
{
	static const char *const names[] = {
		"next",	      "__next__",   "anext",	   "__anext__", "send",
		"throw",      "close",	    "__getattr__", "getattr",	"__getattribute__",
		"get_nowait", "put_nowait", "__get__",
	};
	const struct function *function = paths_function(paths, at);
	const char *dot = strrchr(function->qualname, '.');

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (strcmp(dot ? dot + 1 : function->qualname, names[i]) == 0)
			return true;
	return paths_node(paths, at)->resumes || blocking_blocks(paths_role(paths, at));
}

/* Follows the exceptions that leave a node back to the one in which most of them begin. */
static uint32_t find_raiser(const struct paths *paths, uint32_t at)
{
	for (uint32_t next = at; next != TREE_ROOT;) {
		at = next;
		next = TREE_ROOT;
		if (raises_by_design(paths, at))
			return TREE_ROOT;
		paths_for_each_child(child, paths, at)
			if (paths->of_node.items[child].raised >
			    paths->of_node.items[at].raised / 2)
				next = child;
	}
	return at;
}

static void search_exceptions(struct search *search)
{
	const struct paths *paths = search->paths;

	for (uint32_t at = 1; at < paths->tree.nodes.count; at++) {
		const struct tree_node *node = paths_node(paths, at);
		uint64_t raised = paths->of_node.items[at].raised;

		if (raised < LEAST_EXCEPTIONS || raised < node->calls / 10 ||
		    !paths_is(paths, node->parent, TRAIT_OWN) ||
		    paths->of_node.items[node->parent].raised > raised / 2)
			continue;

		/* The time to unwind and to handle an exception is the catcher's. */
		uint64_t time = node->total + paths_node(paths, node->parent)->self;
		uint32_t raiser = find_raiser(paths, at);
		uint32_t catcher = findings_own_caller(paths, node->parent);

		if (!raiser || !catcher || percent_of(time, search->work) < EXCEPTIONS_SHARE)
			continue;

		struct finding *finding =
			findings_add(search, FINDING_EXCEPTIONS, catcher, at, time, raised);

		findings_say(finding,
			     "%s catches %" PRIu64 " exceptions in %" PRIu64 " calls of %s",
			     findings_name(search, catcher), raised, node->calls,
			     findings_name(search, at));
		if (raiser != at)
			findings_say(finding, ", raised in %s", findings_name(search, raiser));
		findings_suggest(search, finding, "graph", findings_pattern(search, catcher),
				 "--min-share=1", NULL);
	}
}

static void search_collections(struct search *search)
{
	const struct paths *paths = search->paths;
	AUTO_FREE uint64_t *by_caller = memory_zeroed(paths->tree.nodes.count, sizeof(*by_caller));
	struct counts sum = { 0 };
	uint64_t longest = 0;
	uint32_t worst = TREE_ROOT;

	for (uint32_t at = 1; at < paths->tree.nodes.count; at++) {
		if (!paths_is(paths, at, TRAIT_GC) || (search->marks[at] & NODE_IN_IMPORT))
			continue;

		uint32_t caller = findings_own_caller(paths, at);

		/* A long collection outside the project's calls is mostly the one at exit. */
		longest = MAX(longest, caller ? paths->of_node.items[at].longest : 0);
		counts_merge(&sum, &paths_node(paths, at)->counts);
		by_caller[caller] += paths_node(paths, at)->total;
		worst = by_caller[caller] > by_caller[worst] ? caller : worst;
	}

	double share = percent_of(sum.total, search->summary->busy.time);

	if (longest < LONG_COLLECTION && (sum.total < LEAST_GC || share < GC_SHARE))
		return;

	struct finding *finding =
		findings_add(search, FINDING_GC, worst, TREE_ROOT, sum.total, sum.calls);

	findings_say(finding, "%" PRIu64 " collection%s took %s (%.0f%%)", sum.calls,
		     sum.calls == 1 ? "" : "s", findings_time(search, sum.total, sum.tracer),
		     share);
	if (worst && by_caller[worst] > sum.total / 2)
		findings_say(finding, ", mostly in %s", findings_name(search, worst));
	if (longest >= LEAST_GC && sum.calls > 1)
		findings_say(finding, "; one took %s", findings_time(search, longest, 0));
	findings_suggest(search, finding, "graph", search->filter->regex ? "^<gc:" : "<gc:*>",
			 "--min-share=1", NULL);
}

/* A module of the project is not to blame for the time of those that it imports. */
static bool is_mostly_imports(const struct search *search, uint32_t at)
{
	const struct outline *outline = search->summary->outline;
	const struct tree_node *nodes = outline->tree.nodes.items;
	uint32_t place = outline->places[at], depth = 0;
	uint64_t imports = 0;

	if (outline->of_node.items[place].kind != SUMMARY_FRAME)
		return false;
	for (uint32_t below = place; (below = tree_next(&outline->tree, below, place, &depth));)
		imports += outline->of_node.items[below].kind == SUMMARY_IMPORT ? nodes[below].self
										: 0;
	return imports > nodes[place].total / 2;
}

static void search_imports(struct search *search)
{
	const struct paths *paths = search->paths;
	AUTO_FREE number_array bodies = { 0 };
	const char *packages[SUMMARY_LIBRARIES] = { 0 };
	struct counts sum = { 0 };
	uint64_t in_bodies = 0, in_r = 0;

	for (uint32_t at = 1; at < paths->tree.nodes.count; at++) {
		const struct tree_node *node = paths_node(paths, at);

		if (paths_is(paths, at, TRAIT_IMPORT) && !(search->marks[at] & NODE_IN_IMPORT)) {
			sum.total += idle_busy_time(&paths->idle, &paths->tree, at);
			sum.tracer += node->tracer;
			in_r += paths_function(paths, at)->kind == FUNCTION_KIND_R ? node->total
										   : 0;
		}
		if (!paths_is(paths, at, TRAIT_BODY) || !(search->marks[at] & NODE_IN_IMPORT))
			continue;
		sum.calls += node->calls;
		if (!paths_is(paths, node->parent, TRAIT_BODY) && !is_mostly_imports(search, at))
			*array_add(&bodies) = at;
	}

	double share = percent_of(sum.total, search->summary->busy.time);

	if (sum.total < LEAST_IMPORTS || share < IMPORTS_SHARE)
		return;

	struct finding *finding =
		findings_add(search, FINDING_IMPORTS, TREE_ROOT, TREE_ROOT, sum.total, sum.calls);

	if (in_r > sum.total / 2) {
		findings_say(finding, "loading R packages took %s (%.0f%%)",
			     findings_time(search, sum.total, sum.tracer), share);
		findings_suggest(search, finding, "graph", "base::loadNamespace", NULL);
		return;
	}
	findings_say(finding, "loading %" PRIu64 " module%s took %s (%.0f%%)", sum.calls,
		     sum.calls == 1 ? "" : "s", findings_time(search, sum.total, sum.tracer),
		     share);
	array_for_each(at, &bodies)
		in_bodies += paths_node(paths, *at)->total;

	/* An extension module has no body, and the few modules that have one must not get its
	 * blame. */
	if (in_bodies >= sum.total / 4)
		runs_name_imports(paths, &bodies, packages);
	for (size_t i = 0; i < SUMMARY_LIBRARIES && packages[i]; i++)
		findings_say(finding, "%s %s", i ? "," : ", led by",
			     findings_quote(search, packages[i]));
	findings_suggest(search, finding, "report", "--group-by", "import", NULL);
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;
	int order = ORDER(a->kind == FINDING_IMPORTS, b->kind == FINDING_IMPORTS);

	order = order ? order : ORDER(b->kind == FINDING_STRAGGLER, a->kind == FINDING_STRAGGLER);
	order = order ? order : ORDER(b->bytes, a->bytes);
	order = order ? order : ORDER(b->time, a->time);
	return order ? order : strcmp(a->text, b->text);
}

/* Of those that say the same of one function on several call paths, the longest stays. */
static void keep_distinct(struct summary *summary)
{
	AUTO(intern_free) struct intern seen = { 0 };
	size_t counts[FINDING_KINDS] = { 0 }, kept = 0;

	array_sort(&summary->findings, compare_findings);
	array_for_each(finding, &summary->findings) {
		const uint32_t key[] = { finding->kind, finding->function, finding->cause };

		if (intern_add_new(&seen, key, sizeof(key)) &&
		    counts[finding->kind]++ < MAX_OF_A_KIND) {
			summary->findings.items[kept++] = *finding;
			continue;
		}
		free(finding->text);
		free(finding->command.items);
	}
	summary->findings.count = kept;
}

void findings_collect(struct summary *summary, struct trace *trace, const struct filter *filter,
		      const string_array *words)
{
	static void (*const searches[])(struct search *) = {
		repeats_search,	     slow_calls_search_stalls,
		brief_blocks_search, slow_calls_search_outliers,
		search_exceptions,   search_collections,
		search_imports,	     straggler_search,
		leaks_search,
	};
	struct paths *paths = &summary->outline->paths;
	AUTO_FREE uint8_t *marks = memory_zeroed(paths->tree.nodes.count, sizeof(*marks));
	struct search search = {
		summary, paths, filter, words, marks, summary->outline->work, trace
	};

	for (uint32_t at = 1; at < paths->tree.nodes.count; at++) {
		uint32_t parent = paths_node(paths, at)->parent;

		marks[at] = paths_is(paths, parent, TRAIT_IMPORT) ? NODE_IN_IMPORT : marks[parent];
	}

	for (size_t i = 0; i < COUNT_OF(searches); i++)
		searches[i](&search);
	keep_distinct(summary);
}
