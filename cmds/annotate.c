#include "utils/view/annotate.h"

#include <sys/param.h>

#include "cmds/command.h"
#include "utils/trace/suggest.h"

/* As for graph: more than these is no longer a view of a function. */
#define MAX_FUNCTIONS 20u

struct annotate_settings {
	struct settings common;
	struct error remark; /* what to say once the pager has gone, if anything */
};

/* Moves the listings that have something to show to the front, and returns how many they are. */
static size_t choose(struct listings *listings, bool takes_sites)
{
	struct listing *all = listings->all.items;
	size_t count = 0;

	for (size_t i = 0; i < listings->all.count; i++) {
		struct listing listing = all[i];

		if (!listing.has_lines && !(takes_sites && listing.lines.count))
			continue;
		all[i] = all[count];
		all[count++] = listing;
	}
	return count;
}

static void explain_no_match(struct error *error, const struct trace *trace,
			     const struct settings *settings, const char *wanted)
{
	/* Not before, as an exact name need not be a valid pattern. */
	if (filter_check(&(struct filter){ .only = settings->record.arguments,
					   .regex = settings->filter.regex },
			 error))
		error_set(error, "no function that was called matches '%s'%s", wanted,
			  suggest_function(trace, wanted, settings->filter.regex, SUGGEST_REPORT)
				  .text);
}

static void explain_no_lines(struct error *error, const struct trace *trace,
			     const struct function *function)
{
	const char *name = function_shown(function);
	bool is_python = function->kind == FUNCTION_KIND_PYTHON;

	if (is_python && trace->sites.count)
		error_set(error,
			  "%s made no call that is shown, and its lines were not recorded; record "
			  "with --lines '%s'",
			  name, name);
	else if (is_python)
		error_set(
			error,
			"the lines of %s were not recorded; record with --lines '%s' to time each "
			"line, or with --call-sites for the calls that each makes",
			name, name);
	else if (function->kind == FUNCTION_KIND_REGION || function->kind == FUNCTION_KIND_GC)
		error_set(error, "%s is not a function, and has no lines", name);
	else if (function->kind == FUNCTION_KIND_R)
		error_set(error,
			  "%s is an R function, and xtrace does not record R's lines; xtrace graph "
			  "'%s' shows its calls",
			  name, name);
	else if (trace->sites.count)
		error_set(error,
			  "%s made no call from a known line; native code needs debugging "
			  "information for that",
			  name);
	else
		error_set(
			error,
			"%s is not Python, so its lines cannot be timed; record with --call-sites "
			"for the calls that each makes",
			name);
}

static void print(struct output *out, struct trace *trace, struct settings *settings)
{
	struct error *remark = &((struct annotate_settings *)settings)->remark;
	const string_array *words = &settings->record.arguments;
	const char *anything = settings->filter.regex ? ".*" : "*";
	const char *wanted = words->count ? words->items[0] : anything;
	AUTO(graph_focus_free) struct graph_focus focus = { 0 };
	AUTO(lines_free) struct listings listings = { 0 };

	graph_focus(&focus, trace, &settings->filter, &settings->graph, wanted);
	if (focus.functions.count)
		lines_collect(&listings, trace, &settings->filter, &focus.functions);

	size_t count = choose(&listings, words->count), matches = focus.functions.count;

	settings->has_failed = !count;
	if (count)
		annotate_print(out, trace, &listings, MIN(count, MAX_FUNCTIONS), settings->format);
	if (count > MAX_FUNCTIONS)
		error_set(remark,
			  "%zu functions have lines; only the %u that took longest are shown",
			  count, MAX_FUNCTIONS);
	else if (count && count < matches && words->count)
		error_set(remark, "%zu of the %zu functions that match '%s' have no lines to show",
			  matches - count, matches, wanted);
	else if (!count && !words->count)
		error_set(remark,
			  "no call that is shown has its lines; record with --lines PATTERN%s",
			  trace->sites.count ? ", or name a function to see its call sites" : "");
	else if (!matches)
		explain_no_match(remark, trace, settings, wanted);
	else if (!count && !listings.all.items->total.time && !listings.all.items->calls)
		error_set(remark, "the filters leave no call of '%s'", wanted);
	else if (!count)
		explain_no_lines(remark, trace, &trace->functions.items[focus.functions.items[0]]);
}

static int run(struct settings *settings)
{
	const struct error *remark = &((struct annotate_settings *)settings)->remark;
	const string_array *words = &settings->record.arguments;

	if (command_refuses_more_functions(words))
		return STATUS_USAGE;
	settings->prefers_net = settings->format == VIEW_TEXT;

	int status = command_read(settings, print);

	if (*remark->text)
		command_say("%s", remark->text);
	return status;
}

const struct subcommand annotate_command = {
	.name = "annotate",
	.summary = "show a function's source, with the hits and times of each line",
	.usage = "xtrace annotate [OPTIONS] [FUNC]",
	.examples = "  xtrace record --lines shop.Cart.add --python app.py && xtrace annotate\n"
		    "  xtrace annotate shop.Cart.add -F shop.checkout\n"
		    "  xtrace annotate 'shop.*' --format json\n",
	.tables = (const struct option_row *const[]){ directory_options, text_or_json_options,
						      filter_options, reading_filter_options,
						      times_options, terminal_options, NULL },
	.settings_size = sizeof(struct annotate_settings),
	.takes_words = true,
	.run = run,
};
