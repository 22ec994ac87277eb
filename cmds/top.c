#include <poll.h>

#include "cmds/filter_rows.h"
#include "cmds/top_screen.h"
#include "utils/record/launch.h"
#include "utils/tui/screen.h"

#define DEFAULT_INTERVAL 1000000000u
#define MIN_INTERVAL 10000000u
#define DEFAULT_ROWS 20
#define DEFAULT_DISK (64u << 20)

/* How soon the recorder's end is noticed. */
#define MAX_WAIT_MS 100

struct top_settings {
	struct settings common;
	uint64_t interval;
	uint64_t count;
	uint64_t rows;
	int key; /* enum activity_key */
};

#define OWN(field) offsetof(struct top_settings, field)

static const struct option_row options[] = {
	{ 'i', "interval", "TIME", OPTION_TIME, OWN(interval),
	  "the time between tables (default: 1s)", NULL },
	{ 'n', "count", "N", OPTION_COUNT, OWN(count), "print N tables one after another, and end",
	  NULL },
	{ 's', "sort", "KEY", OPTION_CHOICE, OWN(key), "what to sort by", activity_key_names },
	{ 0, "top", "N", OPTION_COUNT, OWN(rows),
	  "the rows of a printed table (default: 20, and all in JSON)", NULL },
	HEADING("filters"),
	HIDE_OPTION,
	FILE_OPTION,
	OWN_CODE_OPTION,
	{ 0 },
};

static volatile sig_atomic_t must_end;

static void note_ending(int number UNUSED)
{
	must_end = true;
}

/* After the fork, so that the program inherits what xtrace did. */
static void catch_endings(void)
{
	static const int endings[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	struct sigaction action = { .sa_handler = note_ending };

	for (size_t i = 0; i < COUNT_OF(endings); i++)
		sigaction(endings[i], &action, NULL);
}

static void print_table(struct top_feed *feed, struct output *out, const struct top_settings *own)
{
	feed->view.limit = own->rows || feed->view.format == VIEW_JSON ? own->rows : DEFAULT_ROWS;
	if (out->flushed && feed->view.format == VIEW_TEXT)
		output_string(out, "\n");
	top_print(out, &feed->activity, &feed->view);
	output_flush(out);
}

static bool print_tables(struct top_feed *feed, struct output *out, const struct top_settings *own,
			 struct error *error)
{
	for (uint64_t printed = 0; !feed->has_ended && !must_end && !out->error &&
				   (!own->count || printed < own->count);) {
		int left = top_feed_time_left(feed);

		if (left) {
			poll(NULL, 0, MIN(left, MAX_WAIT_MS));
			continue;
		}
		if (!top_feed_read(feed, error))
			return false;
		if (feed->has_ended && !printed)
			feed->view.span = ACTIVITY_WHOLE;
		if (!feed->has_ended || !printed || feed->activity.lengths[ACTIVITY_LATEST])
			print_table(feed, out, own);
		printed++;
	}
	return true;
}

/* A screen leaves the table of the whole time behind it. */
static bool show(struct top_feed *feed, const struct top_settings *own, bool has_screen,
		 struct error *error)
{
	struct terminal *terminal = terminal_open(&(struct terminal_options){ .no_pager = true });
	bool is_shown = has_screen ? top_screen_run(feed, terminal->out.is_utf8, &must_end, error)
				   : print_tables(feed, &terminal->out, own, error);
	struct error unwritten;

	if (has_screen && is_shown) {
		feed->view.span = ACTIVITY_WHOLE;
		print_table(feed, &terminal->out, own);
	}
	return terminal_close(terminal, is_shown ? error : &unwritten) && is_shown;
}

/* The first option that is given of those that only a recording has use for, or NULL. */
static const struct option_row *find_recording_option(const struct settings *settings)
{
	const struct option_row *const recording[] = { record_options, attach_options, NULL };
	const string_array *words = &settings->record.as_given;
	const char *value;

	for (size_t used = 0; used < words->count;) {
		const struct option_row *row =
			options_next(top_command.tables, words, &used, &value);

		if (row && options_include(recording, row))
			return row;
	}
	return NULL;
}

static bool check(struct top_settings *own, bool records, struct error *error)
{
	struct settings *settings = &own->common;
	const struct option_row *unfit = records ? NULL : find_recording_option(settings);
	const string_array *words = &settings->record.arguments;

	if (words->count == 1 && !settings->record.python && !settings->record.module &&
	    !settings->record.code && *words->items[0] &&
	    !words->items[0][strspn(words->items[0], "0123456789")])
		return error_set(error, "to watch process %s, give it with -p", words->items[0]);
	if (own->interval && own->interval < MIN_INTERVAL)
		return error_set(error, "--interval must be at least 10ms");
	if (records && settings->has_directory)
		return error_set(error, "-d is for a recording that is there already; give either "
					"that, a process or a command");
	if (unfit)
		return error_set(error,
				 "--%s is for a recording that top makes itself; give a process or "
				 "a command",
				 unfit->name);
	return true;
}

static int run(struct settings *settings)
{
	struct top_settings *own = (struct top_settings *)settings;
	struct record_options *record = &settings->record;
	bool records = record->pid || record->arguments.count || record->python || record->module ||
		       record->code;
	struct top_feed feed = {
		.settings = settings,
		.interval = own->interval ? own->interval : DEFAULT_INTERVAL,
		.view = { .format = settings->format, .key = own->key },
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	struct error error;
	bool has_screen = settings->format == VIEW_TEXT && !own->count && screen_check(&error);

	settings->prefers_net = settings->format == VIEW_TEXT;
	if (!record->keep_last && !record->max_size)
		record->keep_last = DEFAULT_DISK;

	bool has_begun = check(own, records, &error) &&
			 (!records || top_feed_record(&feed, has_screen, &error));
	bool has_recorder = feed.recorder;

	catch_endings();

	bool has_trace = has_begun && top_feed_begin(&feed, &error);
	bool is_shown = has_trace && show(&feed, own, has_screen, &error);
	bool ended_by_itself = has_recorder && (feed.has_ended || !has_trace) && !must_end;

	top_feed_end(&feed);
	activity_free(&feed.activity);
	if (ended_by_itself && (is_shown || feed.status))
		return launch_end_like(feed.status);
	if (!is_shown)
		command_say("%s", error.text);
	return is_shown ? 0 : records ? STATUS_FAILED : STATUS_USAGE;
}

const struct subcommand top_command = {
	.name = "top",
	.summary = "show a live table of each function's calls and times",
	.usage = "xtrace top [OPTIONS] -p PID\n"
		 "       xtrace top [OPTIONS] [-d DIR]\n"
		 "       xtrace top [OPTIONS] --python[=EXE] SCRIPT [ARGS]\n"
		 "       xtrace top [OPTIONS] [--] COMMAND [ARGS]",
	.examples = "  xtrace top -p 4242\n"
		    "  xtrace top --own-code --python app.py\n"
		    "  xtrace top -d server.data -n 10 --format json\n",
	.tables = (const struct option_row *const[]){ options, directory_options, attach_options,
						      record_options, filter_options, times_options,
						      text_or_json_options, NULL },
	.settings_size = sizeof(struct top_settings),
	.runs_program = true,
	.run = run,
};
