#include <inttypes.h>

#include "utils/base/outfile.h"
#include "utils/base/units.h"
#include "utils/gate/additions.h"
#include "utils/gate/baseline_format.h"

typedef ARRAY(char *) line_array;

static void add_library(line_array *lines, const struct compared_library *library)
{
	AUTO_FREE char *module = words_quote(library->module);
	AUTO_FREE char *name = words_quote(library->name);
	AUTO_FREE char *version = words_quote(library->versions[AFTER]);

	*array_add(lines) = memory_format("library %s %s %s", module, name, version);
}

static void add_edge(line_array *lines, const struct comparison *comparison,
		     const struct compared_edge *edge, uint64_t calls)
{
	const struct compared_function *functions = comparison->functions.items;
	AUTO_FREE char *caller = edge->caller ? words_quote(functions[edge->caller].name) : NULL;
	AUTO_FREE char *callee = words_quote(functions[edge->callee].name);
	AUTO_FREE char *count =
		edge->varies[AFTER] ? memory_string("varies")
				    : memory_format("%s%" PRIu64, edge->is_rough ? "~" : "", calls);

	*array_add(lines) =
		memory_format("%s%s" ARROW " %s %s%s%s", caller ? caller : "", caller ? " " : "",
			      callee, count, functions[edge->callee].is_library ? " library" : "",
			      baseline_kind_suffix(edge->kind));
}

/* The calls outside the tests. A rough edge has its total, which rounded shares do not add up to.
 */
static void add_edges(line_array *lines, const struct comparison *comparison)
{
	AUTO_FREE uint64_t *in_tests = memory_zeroed(comparison->edges.count, sizeof(uint64_t));

	array_for_each(test, &comparison->tests)
		array_for_each(share, &test->sides[AFTER].calls)
			in_tests[share->edge] += test->sides[AFTER].runs ? share->calls : 0;
	for (size_t i = 0; i < comparison->edges.count; i++) {
		const struct compared_edge *edge = &comparison->edges.items[i];
		uint64_t total = edge->amounts[AFTER].calls;
		uint64_t calls = edge->is_rough	       ? baseline_round(total)
				 : total > in_tests[i] ? total - in_tests[i]
						       : 0;

		if (calls || edge->varies[AFTER])
			add_edge(lines, comparison, edge, calls);
	}
}

static void add_times(line_array *lines, const struct compared_function *function)
{
	AUTO_FREE char *name = words_quote(function->name);
	char *line = memory_format("time %s", name);

	array_for_each(time, &function->times[AFTER]) {
		struct units_text text = units_time(*time);
		const char *space = strchr(text.text, ' ');

		memory_replace(&line, memory_format("%s %.*s%s", line, (int)(space - text.text),
						    text.text, space + 1));
	}
	*array_add(lines) = line;
}

/* Writes a paragraph, and empties the array. */
static void write_sorted(struct output *out, line_array *lines)
{
	array_sort(lines, words_compare);
	output_string(out, lines->count ? "\n" : "");
	array_for_each(line, lines) {
		output_format(out, "%s\n", *line);
		free(*line);
	}
	lines->count = 0;
}

static void write_kind_of_times(struct output *out, const struct comparison *comparison)
{
	if (!comparison_has_timed(comparison, AFTER))
		return;
	if (comparison->sides[AFTER].times.is_net)
		output_string(out, "net-times\n");
	if (comparison->sides[AFTER].is_sampled)
		output_string(out, "sampled-clock\n");
}

bool baseline_write(const struct comparison *comparison, const char *path, struct error *error)
{
	const struct compared_side *side = &comparison->sides[AFTER];
	struct outfile *file = outfile_open(path, error);
	AUTO_FREE line_array lines = { 0 };

	if (!file)
		return false;
	output_format(&file->out, "xtrace baseline %d\n", BASELINE_VERSION);
	if (side->coverage == COVER_ALL_CODE)
		output_string(&file->out, "all-code\n");
	if (!side->corrects_names)
		output_string(&file->out, "former-names\n");
	additions_write(&file->out, side);
	write_kind_of_times(&file->out, comparison);
	if (*side->options)
		output_format(&file->out, "options %s\n", side->options);
	if (*side->externals)
		output_format(&file->out, "external %s\n", side->externals);
	if (*side->python) {
		AUTO_FREE char *version = words_quote(side->python);

		output_format(&file->out, "python %s\n", version);
	}
	array_for_each(library, &comparison->libraries)
		if (library->versions[AFTER])
			add_library(&lines, library);
	write_sorted(&file->out, &lines);
	add_edges(&lines, comparison);
	write_sorted(&file->out, &lines);
	array_for_each(function, &comparison->functions)
		if (function->times[AFTER].count)
			add_times(&lines, function);
	write_sorted(&file->out, &lines);
	baseline_write_tests(&file->out, comparison);
	return outfile_close(file, error);
}
