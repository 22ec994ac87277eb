#include <inttypes.h>
#include <sys/stat.h>

#include "utils/base/units.h"
#include "utils/gate/additions.h"
#include "utils/gate/baseline_format.h"
#include "utils/gate/libraries.h"

#define EXPECTED_EDGE "expected [CALLER] " ARROW " FUNCTION CALLS [library] [deep|inside]"

struct reader {
	struct comparison *comparison;
	enum side side;
	bool has_heading;
	struct intern seen;	    /* what has had its line */
	struct tests_reader *tests; /* once their part has begun */
};

static bool is_conflict(const word_array *words)
{
	return !words->items[0].is_quoted && baseline_is_conflict_marker(words->items[0].text) &&
	       !words_match(words, 1, ARROW);
}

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
	reader->comparison->sides[reader->side].is_shallow = version == 1;
	reader->comparison->sides[reader->side].corrects_names = version > 1;
	reader->comparison->sides[reader->side].lacks = ADDITIONS_ALL;
	reader->comparison->sides[reader->side].calls_extensions = true;
	return reader->has_heading = true;
}

static bool is_first_for(struct reader *reader, char kind, uint32_t index, struct error *error)
{
	const uint32_t key[] = { (uint32_t)kind, index };

	return intern_add_new(&reader->seen, key, sizeof(key)) || error_set(error, REPEATED_LINE);
}

/* `arrow` is 1 if the line has a caller, and 0 if not. */
static bool take_edge(struct reader *reader, const word_array *words, size_t arrow,
		      struct error *error)
{
	struct comparison *comparison = reader->comparison;
	bool is_library = words_match(words, arrow + 3, "library");
	enum edge_kind kind = baseline_kind_at(words, arrow + 3 + is_library);

	if (words->count != arrow + 3 + is_library + (kind != EDGE_DIRECT))
		return error_set(error, EXPECTED_EDGE);

	const char *count = words->items[arrow + 2].text;
	bool varies = words_match(words, arrow + 2, "varies"), is_rough = *count == '~';
	uint64_t calls = 0;

	if (!varies && !words_parse_number(count + is_rough, &calls))
		return error_set(error, "'%s' is not a number of calls", count);

	uint32_t caller =
		arrow ? comparison_function(comparison, words->items[0].text) : NO_FUNCTION;
	uint32_t callee = comparison_function(comparison, words->items[arrow + 1].text);
	uint32_t index =
		baseline_add_edge(comparison, reader->side, caller, callee, kind, is_library);
	struct compared_edge *edge = &comparison->edges.items[index];

	edge->amounts[reader->side].calls = calls;
	edge->varies[reader->side] = varies;
	edge->is_rough |= is_rough;
	return is_first_for(reader, '>', index, error);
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

static bool take_library(struct reader *reader, const word_array *words, struct error *error)
{
	struct comparison *comparison = reader->comparison;

	if (words->count != 4)
		return error_set(error, "expected library MODULE DISTRIBUTION VERSION");

	uint32_t index = libraries_note(comparison, reader->side, words->items[1].text,
					words->items[2].text, words->items[3].text);

	return is_first_for(reader, 'l', index, error);
}

/* The words after the first, as a line. */
static const char *take_list(struct reader *reader, const word_array *words)
{
	AUTO_FREE string_array texts = { 0 };

	for (size_t i = 1; i < words->count; i++)
		*array_add(&texts) = words->items[i].text;

	AUTO_FREE char *line = words_join(&texts);

	return intern_string(&reader->comparison->strings, line);
}

static bool take_line(void *context, const word_array *words, struct error *error)
{
	struct reader *reader = context;
	struct compared_side *side = &reader->comparison->sides[reader->side];

	if (is_conflict(words))
		return error_set(error, "a merge conflict; resolve it, or run --update");
	if (!reader->has_heading)
		return take_heading(reader, words, error);
	if (reader->tests)
		return tests_reader_take(reader->tests, words, error);
	if (words_match(words, 0, ARROW) || words_match(words, 1, ARROW))
		return take_edge(reader, words, !words_match(words, 0, ARROW), error);
	if (words_match(words, 0, "time") && words->count > 2)
		return take_times(reader, words, error);
	if (words_match(words, 0, "library"))
		return take_library(reader, words, error);
	if (words_match(words, 0, "tests") && words->count == 1) {
		reader->tests = tests_reader_new(reader->comparison, reader->side);
		return true;
	}

	unsigned addition = words->count == 1 ? additions_named(words->items[0].text) : 0;

	if (addition) {
		side->lacks &= ~addition;
		return is_first_for(reader, '+', addition, error);
	}
	if (words_match(words, 0, "options"))
		side->options = take_list(reader, words);
	else if (words_match(words, 0, "external"))
		side->externals = take_list(reader, words);
	else if (words_match(words, 0, "python") && words->count == 2)
		side->python = intern_string(&reader->comparison->strings, words->items[1].text);
	else if (words_match(words, 0, "all-code") && words->count == 1)
		side->coverage = COVER_ALL_CODE;
	else if (words_match(words, 0, "corrected-names") && words->count == 1)
		side->corrects_names = true;
	else if (words_match(words, 0, "former-names") && words->count == 1)
		side->corrects_names = false;
	else if (words_match(words, 0, "net-times") && words->count == 1)
		side->times.is_net = true;
	else if (words_match(words, 0, "sampled-clock") && words->count == 1)
		side->is_sampled = true;
	else
		return error_set(error, EXPECTED_EDGE);
	return is_first_for(reader, words->items[0].text[0], 0, error);
}

bool baseline_read(struct comparison *comparison, enum side side, const char *path,
		   struct error *error)
{
	struct reader reader = { .comparison = comparison, .side = side };
	bool valid = words_read_file(path, take_line, &reader, error) &&
		     (!reader.tests || tests_reader_finish(reader.tests, path, error));

	if (reader.tests)
		tests_reader_free(reader.tests);
	comparison->sides[side].label = path;
	intern_free(&reader.seen);
	return valid && (reader.has_heading ||
			 error_set(error, "%s is empty; make it with xtrace check --update", path));
}

/* Stops at the first line, unless that is the start of a merge conflict. */
static bool take_first_line(void *is_baseline, const word_array *words, struct error *error)
{
	*(bool *)is_baseline = is_heading(words);
	return is_conflict(words) || error_set(error, "that is all");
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
