#include "cmds/closing_line.h"

#include <inttypes.h>

#include "cmds/command.h"
#include "utils/base/map.h"
#include "utils/base/text.h"
#include "utils/base/units.h"
#include "utils/format/layout.h"

/* Advice is given on a trace of this many calls, if so few functions make so large a share. */
#define MIN_CALLS 100000
#define MAX_NAMED 5
#define MIN_SHARE_EACH 0.05
#define MIN_SHARE 0.5

struct share {
	const char *name;
	double calls;
};

static int compare_shares(const void *left, const void *right)
{
	return ORDER(((const struct share *)right)->calls, ((const struct share *)left)->calls);
}

/* Appends -N and a pattern that matches the name alone. */
static void add_flag(byte_array *words, const char *name, bool regex)
{
	array_append(words, "-N", strlen("-N") + 1);
	array_append(words, "^", regex ? 1 : 0);
	for (; *name; name++) {
		if (pattern_is_special(*name, regex))
			*array_add(words) = '\\';
		*array_add(words) = (uint8_t)*name;
	}
	array_append(words, "$", regex ? 1 : 0);
	array_add(words);
}

/* Malloc'd, or NULL. */
static char *advise_on(const struct trace *trace, const struct tally *tally, bool regex)
{
	AUTO_FREE_MAP MAP(struct share) shares = { 0 };
	AUTO_FREE byte_array words = { 0 };
	double covered = 0;

	array_for_each(entry, &tally->entries) {
		if (entry->id >= trace->recording->id_count)
			continue;

		const char *name = function_shown(
			&trace->functions.items[trace->recording->function_of_id[entry->id]]);
		struct share *share = map_at(&shares, name, strlen(name));

		share->name = name;
		share->calls += entry->tiny_calls;
	}
	array_sort(&shares, compare_shares);
	for (size_t i = 0; i < shares.count && i < MAX_NAMED &&
			   shares.items[i].calls >= MIN_SHARE_EACH * tally->calls;
	     i++) {
		add_flag(&words, shares.items[i].name, regex);
		covered += shares.items[i].calls / tally->calls;
	}

	AUTO_FREE char *flags =
		covered >= MIN_SHARE ? text_join_words((char *)words.items, words.count) : NULL;

	return flags ? memory_format("; about %.0f%% are tiny calls that %s would drop",
				     100 * covered, flags)
		     : NULL;
}

void closing_line_say(const struct record_options *options, const struct record_result *result)
{
	struct error error;
	AUTO(trace_close_at)
	struct trace *trace =
		result->calls >= MIN_CALLS ? trace_open(options->directory, &error) : NULL;
	AUTO_FREE char *advice = trace ? advise_on(trace, &result->tally, options->regex) : NULL;

	AUTO_FREE char *directory =
		text_join_words(options->directory, strlen(options->directory) + 1);
	bool is_usual = strcmp(options->directory, LAYOUT_DEFAULT_DIRECTORY) == 0;

	command_say("%" PRIu64 " call%s in %u thread%s, %s in %s%s; see xtrace %s%s%s",
		    result->calls, result->calls == 1 ? "" : "s", result->threads,
		    result->threads == 1 ? "" : "s", units_size(result->size).text,
		    options->directory, advice ? advice : "",
		    options->with_lines.count ? "annotate" : "summary", is_usual ? "" : " -d ",
		    is_usual ? "" : directory);
}
