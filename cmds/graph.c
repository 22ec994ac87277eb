#include "utils/view/graph.h"
#include "cmds/command.h"
#include "utils/trace/suggest.h"

/* Each costs a pass over the whole tree, and more than these is no longer a view of a function. */
#define MAX_FUNCTIONS 20u

struct graph_settings {
	struct settings common;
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

static struct graph_style style_of(const struct settings *settings)
{
	return (struct graph_style){ (enum view_format)settings->format, settings->replay.source,
				     settings->filter.is_net };
}

static void print_tree(struct output *out, struct trace *trace, struct settings *settings)
{
	AUTO(tree_free) struct tree tree = { 0 };

	graph_collect(&tree, trace, &settings->filter, &settings->graph);
	graph_print(out, trace, &tree, style_of(settings));
}

static void print_function(struct output *out, struct trace *trace, struct settings *settings)
{
	struct graph_settings *own = (struct graph_settings *)settings;
	const char *wanted = settings->record.arguments.items[0];
	AUTO(graph_focus_free) struct graph_focus focus = { 0 };

	graph_focus(&focus, trace, &settings->filter, &settings->graph, wanted);
	own->matches = focus.functions.count;
	if (focus.functions.count > MAX_FUNCTIONS)
		focus.functions.count = MAX_FUNCTIONS;
	if (focus.functions.count)
		graph_print_focus(out, &focus, style_of(settings));
	else
		own->hint = suggest_function(trace, wanted, settings->filter.regex, SUGGEST_REPORT);
}

static int run(struct settings *settings)
{
	const string_array *words = &settings->record.arguments;

	settings->prefers_net = settings->format == VIEW_TEXT;
	if (!words->count)
		return command_read(settings, print_tree);
	if (words->count > 1)
		return command_fail(
			"unexpected argument '%s'; give one function, and quote a pattern",
			words->items[1]);

	int status = command_read(settings, print_function);
	size_t matches = ((struct graph_settings *)settings)->matches;

	if (matches > MAX_FUNCTIONS)
		command_say("%zu functions match '%s'; only the %u that took longest are shown",
			    matches, words->items[0], MAX_FUNCTIONS);
	if (status || matches)
		return status;

	struct error error;

	/* Not before, as an exact name need not be a valid pattern. */
	if (filter_check(&(struct filter){ .only = *words, .regex = settings->filter.regex },
			 &error))
		error_set(&error, "no function that was called matches '%s'%s", words->items[0],
			  ((struct graph_settings *)settings)->hint.text);
	return command_fail("%s", error.text);
}

const struct subcommand graph_command = {
	.name = "graph",
	.summary = "show the merged call tree, or a function's callers and callees",
	.usage = "xtrace graph [OPTIONS] [FUNC]",
	.examples = "  xtrace graph -t 1ms --fold-recursion\n"
		    "  xtrace graph shop.Cart.add -D 3\n"
		    "  xtrace graph --own-code --format json\n",
	.tables = (const struct option_row *const[]){ directory_options, folding_options,
						      source_options, text_or_json_options,
						      filter_options, reading_filter_options,
						      times_options, terminal_options, NULL },
	.settings_size = sizeof(struct graph_settings),
	.takes_words = true,
	.run = run,
};
