#include "utils/view/graph.h"
#include "cmds/weights.h"
#include "utils/trace/suggest.h"

/* Each costs a pass over the whole tree, and more than these is no longer a view of a function. */
#define MAX_FUNCTIONS 20u

struct graph_settings {
	struct settings common;
	const char *share_text;
	double min_share;
	size_t matches;		  /* the number of functions that FUNC means */
	struct nearest_hint hint; /* if there is none */
};

const struct option_row folding_options[] = {
	{ 0, "fold-recursion", NULL, OPTION_FLAG, SETTING(graph.fold_recursion),
	  "collapse cycles such as a, b, c, a", NULL },
	{ 0, "fold-interpreter", NULL, OPTION_FLAG, SETTING(graph.fold_interpreter),
	  "hide CPython's own native functions", NULL },
	{ 0 },
};

static const struct option_row options[] = {
	{ 0, "min-share", "PERCENT", OPTION_STRING, offsetof(struct graph_settings, share_text),
	  "only call paths with this much of the total; 0 for all", NULL },
	{ 0 },
};

static bool parse_share(struct graph_settings *settings)
{
	const char *text = settings->share_text;
	char *end;

	settings->min_share = strtod(text, &end);
	return end > text && !end[*end == '%'] && settings->min_share >= 0 &&
	       settings->min_share <= 100;
}

static struct graph_style style_of(const struct settings *settings, const struct output *out)
{
	const struct graph_settings *own = (const struct graph_settings *)settings;
	bool is_any = !own->share_text && out->columns && settings->format == VIEW_TEXT;

	return (struct graph_style){ (enum view_format)settings->format, settings->replay.source,
				     settings->filter.is_net,
				     is_any ? GRAPH_ANY_SHARE : own->min_share,
				     settings->graph.weight };
}

static bool prepare(struct trace *trace, struct settings *settings)
{
	return settings->graph.weight == WEIGHT_TIME || weights_load(settings, trace, true);
}

static void print_tree(struct output *out, struct trace *trace, struct settings *settings)
{
	AUTO(tree_free) struct tree tree = { 0 };

	if (!prepare(trace, settings))
		return;
	graph_collect(&tree, trace, &settings->filter, &settings->graph);
	graph_print(out, trace, &tree, style_of(settings, out));
}

static void print_function(struct output *out, struct trace *trace, struct settings *settings)
{
	struct graph_settings *own = (struct graph_settings *)settings;
	const char *wanted = settings->record.arguments.items[0];
	AUTO(graph_focus_free) struct graph_focus focus = { 0 };

	if (!prepare(trace, settings))
		return;
	graph_focus(&focus, trace, &settings->filter, &settings->graph, wanted);
	own->matches = focus.functions.count;
	if (focus.functions.count > MAX_FUNCTIONS)
		focus.functions.count = MAX_FUNCTIONS;
	if (focus.functions.count)
		graph_print_focus(out, &focus, style_of(settings, out));
	else
		own->hint = suggest_function(trace, wanted, settings->filter.regex, SUGGEST_REPORT);
}

static int run(struct settings *settings)
{
	struct graph_settings *own = (struct graph_settings *)settings;
	const string_array *words = &settings->record.arguments;

	if (own->share_text && !parse_share(own))
		return command_fail(
			"--min-share takes a percentage from 0 to 100, such as 0.5, not '%s'",
			own->share_text);
	if (!weights_choose(&graph_command, settings))
		return STATUS_USAGE;
	if (settings->graph.weight != WEIGHT_TIME)
		settings->ignores_times = "the tree is in bytes";
	settings->graph.is_by_site = true;
	settings->shows_samples = settings->graph.weight == WEIGHT_TIME;
	settings->prefers_net = settings->format == VIEW_TEXT;
	if (!words->count)
		return command_read(settings, print_tree);
	if (command_refuses_more_functions(words))
		return STATUS_USAGE;

	int status = command_read(settings, print_function);
	size_t matches = own->matches;

	if (matches > MAX_FUNCTIONS)
		command_say("%zu functions match '%s'; only the %u that %s are shown", matches,
			    words->items[0], MAX_FUNCTIONS,
			    settings->graph.weight == WEIGHT_TIME ? "took longest"
								  : "have most bytes");
	if (status || matches)
		return status;

	struct error error;

	/* Not before, as an exact name need not be a valid pattern. */
	if (filter_check(&(struct filter){ .only = *words, .regex = settings->filter.regex },
			 &error))
		error_set(&error, "no function that was called matches '%s'%s", words->items[0],
			  own->hint.text);
	return command_fail("%s", error.text);
}

const struct subcommand graph_command = {
	.name = "graph",
	.summary = "show the merged call tree, or a function's callers and callees",
	.usage = "xtrace graph [OPTIONS] [FUNC]",
	.examples = "  xtrace graph --min-share 1 --fold-recursion\n"
		    "  xtrace graph shop.Cart.add -D 3\n"
		    "  xtrace graph --at-peak --own-code\n"
		    "  xtrace graph --own-code --format json\n",
	.tables = (const struct option_row *const[]){ directory_options, options, weight_options,
						      folding_options, source_options,
						      text_or_json_options, filter_options,
						      reading_filter_options, times_options,
						      sample_options, terminal_options, NULL },
	.settings_size = sizeof(struct graph_settings),
	.takes_words = true,
	.run = run,
};
