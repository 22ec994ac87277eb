#include "utils/view/whatif.h"
#include "cmds/command.h"

#define MAX_CORES 1000000

struct whatif_settings {
	struct settings common;
	string_array speedups;
	uint64_t cores;
	struct whatif_question question;
	struct error refusal; /* empty if the question is answered */
};

#define OWN(field) offsetof(struct whatif_settings, field)

static const struct option_row options[] = {
	{ 0, "speedup", "NAME=PERCENT", OPTION_LIST, OWN(speedups),
	  "take this share off a function's time, with what it calls", NULL },
	{ 0, "region", "NAME", OPTION_STRING, OWN(question.region),
	  "predict this region's latency and throughput", NULL },
	{ 0, "cores", "N", OPTION_COUNT, OWN(cores), "predict a run on this many cores", NULL },
	{ 0, "top", "N", OPTION_COUNT, SETTING(report.top), "rank N functions (default: 15)",
	  NULL },
	{ 0, "match", "STYLE", OPTION_CHOICE, SETTING(match), "how names are written",
	  match_choices },
	{ 0 },
};

/* A name may have a = of its own, as operator== does. */
static bool add_speedup(struct whatif_question *question, const char *text)
{
	const char *sign = strrchr(text, '=');
	char *end = NULL;
	double percent = sign && sign > text ? strtod(sign + 1, &end) : -1;

	if (!end || end == sign + 1 || strcmp(end, *end ? "%" : "") != 0 ||
	    !(percent >= 0 && percent <= 100)) {
		command_say("--speedup takes a name and a percentage from 0 to 100, such as "
			    "parse=50, not '%s'",
			    text);
		return false;
	}
	if (question->speedups.count == WHATIF_MAX_SPEEDUPS) {
		command_say("--speedup can be given %d times at most", WHATIF_MAX_SPEEDUPS);
		return false;
	}
	*array_add(&question->speedups) =
		(struct speedup){ memory_format("%.*s", (int)(sign - text), text), percent };
	return true;
}

static void print(struct output *out, struct trace *trace, struct settings *common)
{
	struct whatif_settings *settings = (struct whatif_settings *)common;
	struct waits *waits = waits_load(trace);
	AUTO(whatif_free) struct whatif whatif = { 0 };

	if (whatif_answer(&whatif, waits, &settings->question, &settings->refusal))
		whatif_print(out, trace, &settings->question, &whatif, common->format);
	waits_free(waits);
}

static int run(struct settings *common)
{
	struct whatif_settings *settings = (struct whatif_settings *)common;
	struct whatif_question *question = &settings->question;
	bool is_fine = settings->cores <= MAX_CORES;

	if (!is_fine)
		command_say("--cores takes a number up to %d", MAX_CORES);
	question->regex = common->filter.regex;
	question->cores = (uint32_t)settings->cores * 1000;
	question->top = common->report.top;
	common->needs_waits = "waits to predict from";
	common->ignores_times = "what is measured is always as recorded, and what is predicted net";
	array_for_each(text, &settings->speedups)
		is_fine = is_fine && add_speedup(question, *text);

	int status = is_fine ? command_read(common, print) : STATUS_USAGE;

	array_for_each(speedup, &question->speedups)
		free((char *)speedup->pattern);
	free(question->speedups.items);
	return *settings->refusal.text ? command_fail("%s", settings->refusal.text) : status;
}

const struct subcommand whatif_command = {
	.name = "whatif",
	.summary = "predict what making a function faster would gain",
	.usage = "xtrace whatif [OPTIONS]",
	.examples = "  xtrace record --waits --python app.py && xtrace whatif\n"
		    "  xtrace whatif --speedup shop.parse=50 --speedup 'json.*=20'\n"
		    "  xtrace whatif --region request --speedup db.query=30 --format json\n",
	.tables =
		(const struct option_row *const[]){ directory_options, options, times_options,
						    text_or_json_options, terminal_options, NULL },
	.settings_size = sizeof(struct whatif_settings),
	.run = run,
};
