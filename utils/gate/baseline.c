#include "utils/gate/baseline.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "utils/base/outfile.h"
#include "utils/base/units.h"
#include "utils/gate/words.h"

#define BASELINE_VERSION 1
#define ARROW "->"

/* Rough counts are rounded up to a power of this, so that they seldom change the file. */
#define ROUGH_STEP 4

uint64_t baseline_round(uint64_t calls)
{
	uint64_t rounded = BASELINE_ROUGH_MIN;

	while (rounded < calls && rounded <= UINT64_MAX / ROUGH_STEP)
		rounded *= ROUGH_STEP;
	return calls > BASELINE_ROUGH_MIN ? rounded : 0;
}

struct reader {
	struct comparison *comparison;
	enum side side;
	bool has_heading;
	struct intern seen; /* what has had its line */
};

static bool is_heading(const word_array *words)
{
	return words_match(words, 0, "xtrace") && words_match(words, 1, "baseline");
}

static bool take_heading(struct reader *reader, const word_array *words, struct error *error)
{
	uint64_t version;

	if (!is_heading(words) || words->count != 3 ||
	    !words_parse_number(words->items[2].text, &version) || !version)
		return error_set(error, "this is not a baseline, which starts 'xtrace baseline %d'",
				 BASELINE_VERSION);
	if (version > BASELINE_VERSION)
		return error_set(error,
				 "this baseline has version %" PRIu64
				 "; this xtrace reads version %d, so upgrade xtrace",
				 version, BASELINE_VERSION);
	return reader->has_heading = true;
}

static bool is_first_for(struct reader *reader, char kind, uint32_t index, struct error *error)
{
	const uint32_t key[] = { (uint32_t)kind, index };

	return intern_add_new(&reader->seen, key, sizeof(key)) ||
	       error_set(error, "an earlier line has this too; remove one, or run --update");
}

/* `arrow` is 1 if the line has a caller, and 0 if not. */
static bool take_edge(struct reader *reader, const word_array *words, size_t arrow,
		      struct error *error)
{
	struct comparison *comparison = reader->comparison;
	bool is_library = words_match(words, arrow + 3, "library");

	if (words->count != arrow + 3 + is_library)
		return error_set(error, "expected [CALLER] " ARROW " FUNCTION CALLS [library]");

	const char *count = words->items[arrow + 2].text;
	bool varies = words_match(words, arrow + 2, "varies"), is_rough = *count == '~';
	uint64_t calls = 0;

	if (!varies && !words_parse_number(count + is_rough, &calls))
		return error_set(error, "'%s' is not a number of calls", count);

	uint32_t caller =
		arrow ? comparison_function(comparison, words->items[0].text) : NO_FUNCTION;
	uint32_t callee = comparison_function(comparison, words->items[arrow + 1].text);
	uint32_t index = comparison_edge(comparison, caller, callee);
	struct compared_edge *edge = &comparison->edges.items[index];

	comparison->functions.items[caller].is_seen[reader->side] = true;
	comparison->functions.items[callee].is_seen[reader->side] = true;
	comparison->functions.items[callee].is_library = is_library;
	comparison->functions.items[callee].places[reader->side] |=
		is_library ? PLACE_LIBRARY : PLACE_PROJECT;
	edge->amounts[reader->side].calls = calls;
	edge->varies[reader->side] = varies;
	edge->is_rough |= is_rough;
	return is_first_for(reader, 'e', index, error);
}

static bool take_times(struct reader *reader, const word_array *words, struct error *error)
{
	uint32_t index = comparison_function(reader->comparison, words->items[1].text);
	time_array *times = &reader->comparison->functions.items[index].times[reader->side];

	for (size_t i = 2; i < words->count; i++)
		if (!units_parse_time(words->items[i].text, strlen(words->items[i].text),
				      array_add(times)))
			return error_set(error, "'%s' is not a time with a unit",
					 words->items[i].text);
	return is_first_for(reader, 't', index, error);
}

static void take_options(struct reader *reader, const word_array *words)
{
	AUTO_FREE string_array texts = { 0 };

	for (size_t i = 1; i < words->count; i++)
		*array_add(&texts) = words->items[i].text;

	AUTO_FREE char *line = words_join(&texts);

	reader->comparison->sides[reader->side].options =
		intern_string(&reader->comparison->strings, line);
}

static bool take_line(void *context, const word_array *words, struct error *error)
{
	struct reader *reader = context;
	struct compared_side *side = &reader->comparison->sides[reader->side];

	if (!reader->has_heading)
		return take_heading(reader, words, error);
	if (words_match(words, 0, ARROW) || words_match(words, 1, ARROW))
		return take_edge(reader, words, !words_match(words, 0, ARROW), error);
	if (words_match(words, 0, "time") && words->count > 2)
		return take_times(reader, words, error);
	if (words_match(words, 0, "<<<<<<<") || words_match(words, 0, "======="))
		return error_set(error, "a merge conflict; resolve it, or run --update");
	if (words_match(words, 0, "options"))
		take_options(reader, words);
	else if (words_match(words, 0, "python") && words->count == 2)
		side->python = intern_string(&reader->comparison->strings, words->items[1].text);
	else if (words_match(words, 0, "all-code") && words->count == 1)
		side->coverage = COVER_ALL_CODE;
	else if (words_match(words, 0, "corrected-names") && words->count == 1)
		side->corrects_names = true;
	else if (words_match(words, 0, "net-times") && words->count == 1)
		side->times.is_net = true;
	else if (words_match(words, 0, "sampled-clock") && words->count == 1)
		side->is_sampled = true;
	else
		return error_set(error, "expected [CALLER] " ARROW " FUNCTION CALLS [library]");
	return is_first_for(reader, words->items[0].text[0], 0, error);
}

bool baseline_read(struct comparison *comparison, enum side side, const char *path,
		   struct error *error)
{
	struct reader reader = { .comparison = comparison, .side = side };
	bool valid = words_read_file(path, take_line, &reader, error);

	comparison->sides[side].label = path;
	intern_free(&reader.seen);
	return valid && (reader.has_heading ||
			 error_set(error, "%s is empty; make it with xtrace check --update", path));
}

/* Stops at the first line, whatever it is. */
static bool take_first_line(void *is_baseline, const word_array *words, struct error *error)
{
	*(bool *)is_baseline = is_heading(words);
	return error_set(error, "that is all");
}

bool baseline_may_replace(const char *path, struct error *error)
{
	struct stat status;
	bool is_baseline = false;

	if (stat(path, &status) != 0 || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) ||
	    !status.st_size)
		return true;
	words_read_file(path, take_first_line, &is_baseline, error);
	return is_baseline ||
	       error_set(error, "%s is not a baseline, so it is left as it is", path);
}

typedef ARRAY(char *) line_array;

static uint64_t stored_calls(const struct compared_edge *edge)
{
	uint64_t calls = edge->amounts[AFTER].calls;

	return edge->is_rough ? baseline_round(calls) : calls;
}

static bool has_line(const struct compared_edge *edge)
{
	return stored_calls(edge) || edge->varies[AFTER];
}

static void add_edge(line_array *lines, const struct comparison *comparison,
		     const struct compared_edge *edge)
{
	const struct compared_function *functions = comparison->functions.items;
	uint64_t calls = stored_calls(edge);

	if (!has_line(edge))
		return;

	AUTO_FREE char *caller = edge->caller ? words_quote(functions[edge->caller].name) : NULL;
	AUTO_FREE char *callee = words_quote(functions[edge->callee].name);
	AUTO_FREE char *count =
		edge->varies[AFTER] ? memory_string("varies")
				    : memory_format("%s%" PRIu64, edge->is_rough ? "~" : "", calls);

	*array_add(lines) =
		memory_format("%s%s" ARROW " %s %s%s", caller ? caller : "", caller ? " " : "",
			      callee, count, functions[edge->callee].is_library ? " library" : "");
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

/* Only then is the baseline marked, so that any other stays readable by the first release. */
static bool has_corrected_names(const struct comparison *comparison)
{
	const struct compared_function *functions = comparison->functions.items;

	array_for_each(edge, &comparison->edges)
		if (has_line(edge) &&
		    (functions[edge->caller].alias || functions[edge->callee].alias))
			return true;
	array_for_each(function, &comparison->functions)
		if (function->times[AFTER].count && function->alias)
			return true;
	return false;
}

/* Only a baseline with times says what kind they are, for the same reason. */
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
	if (has_corrected_names(comparison))
		output_string(&file->out, "corrected-names\n");
	write_kind_of_times(&file->out, comparison);
	if (*side->options)
		output_format(&file->out, "options %s\n", side->options);
	if (*side->python) {
		AUTO_FREE char *version = words_quote(side->python);

		output_format(&file->out, "python %s\n", version);
	}
	array_for_each(edge, &comparison->edges)
		add_edge(&lines, comparison, edge);
	write_sorted(&file->out, &lines);
	array_for_each(function, &comparison->functions)
		if (function->times[AFTER].count)
			add_times(&lines, function);
	write_sorted(&file->out, &lines);
	return outfile_close(file, error);
}
