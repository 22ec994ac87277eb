#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "cmds/closing_line.h"
#include "cmds/command.h"
#include "cmds/effects.h"
#include "cmds/selections.h"
#include "cmds/triggers.h"
#include "utils/base/units.h"
#include "utils/format/heap.h"
#include "utils/record/destination.h"
#include "utils/record/in_process.h"
#include "utils/record/launch.h"
#include "utils/record/recorder.h"
#include "utils/stacks/sleepers.h"

#define ANALYSIS_PATIENCE 6

#define MIN_SAMPLED_THRESHOLD 1000000 /* nanoseconds */

/* A prime, so that the samples do not keep step with a timer. */
#define USUAL_SAMPLE_RATE 151
#define MAX_SAMPLE_RATE 10000

static const char *const hook_choices[] = { "default", "frame", "monitor", "profile", NULL };
static const char *const clock_choices[] = { "auto", "tsc", "monotonic", "sampled", NULL };

const struct option_row record_options[] = {
	HEADING("the program"),
	{ 0, "python", "EXE", OPTION_OPTIONAL, SETTING(record.python),
	  "run a script with EXE, its shebang or python3", NULL },
	{ 'm', NULL, "MODULE", OPTION_FINAL, SETTING(record.module), "run a Python module", NULL },
	{ 'c', NULL, "CODE", OPTION_FINAL, SETTING(record.code), "run Python code", NULL },
	HEADING("which functions to record"),
	{ 0, "no-libcall", NULL, OPTION_FLAG, SETTING(record.no_libcall),
	  "only Python and instrumented functions", NULL },
	{ 'P', "patch", "PATTERN[@LIB]", OPTION_LIST, SETTING(record.patch),
	  "also trace these functions of the executable, or of LIB", NULL },
	{ 'U', "unpatch", "PATTERN[@LIB]", OPTION_LIST, SETTING(record.unpatch), "but not these",
	  NULL },
	{ 0, "libcall", "LIB", OPTION_LIST, SETTING(record.libcalls),
	  "also trace the calls that enter LIB from outside", NULL },
	{ 0, "interpreter", NULL, OPTION_FLAG, SETTING(record.interpreter),
	  "also trace CPython's own functions", NULL },
	{ 0, "startup", NULL, OPTION_FLAG, SETTING(record.startup),
	  "record the interpreter's start-up too", NULL },
	{ 0, "no-frameworks", NULL, OPTION_FLAG, SETTING(record.no_frameworks),
	  "leave out what PyTorch and NVTX tell a profiler", NULL },
	HEADING("what else to record"),
	{ 0, "sample", "HZ", OPTION_OPTIONAL, SETTING(record.sample),
	  "also sample the native stacks inside calls and thread pools", NULL },
	{ 0, "memory", NULL, OPTION_FLAG, SETTING(record.memory),
	  "also record what each call allocates, and when that is freed", NULL },
	{ 0, "memory-step", "SIZE", OPTION_SIZE, SETTING(record.memory_step),
	  "the same, sampling blocks below SIZE (default: 4KiB; 1 is exact)", NULL },
	{ 0, "waits", NULL, OPTION_FLAG, SETTING(record.waits),
	  "also record why threads stop, and who wakes them", NULL },
	{ 0, "no-switches", NULL, OPTION_FLAG, SETTING(record.no_switches),
	  "with --waits, go by CPU times and not by the scheduler", NULL },
	{ 0, "call-sites", NULL, OPTION_FLAG, SETTING(record.call_sites),
	  "record the line that makes each call", NULL },
	{ 0, "lines", "PATTERN", OPTION_LIST, SETTING(record.with_lines),
	  "time each line of these Python functions, for xtrace annotate", NULL },
	{ 0, "logs", NULL, OPTION_FLAG, SETTING(record.logs),
	  "put the records of Python's logging on the timeline", NULL },
	{ 0, "backtrace", "PATTERN", OPTION_LIST, SETTING(record.with_backtraces),
	  "record the untraced native frames that call these functions", NULL },
	HEADING("arguments and results"),
	{ 'A', "arguments", "PATTERN[@FORMATS]", OPTION_LIST, SETTING(record.with_arguments),
	  "record the arguments of these functions", NULL },
	{ 'R', "result", "PATTERN[@FORMAT]", OPTION_LIST, SETTING(record.with_results),
	  "record what these functions return or raise", NULL },
	{ 0, "types-only", NULL, OPTION_FLAG, SETTING(record.types_only),
	  "of those values, record nothing but the types", NULL },
	{ 0, "value-size", "N", OPTION_COUNT, SETTING(record.value_size),
	  "keep N characters of each string (default: 64)", NULL },
	HEADING("long runs"),
	{ 0, "paused", NULL, OPTION_FLAG, SETTING(record.paused),
	  "record nothing until xtrace ctl start", NULL },
	{ 0, "start-on", "PATTERN", OPTION_LIST, SETTING(record.start_on),
	  "record nothing until one of these functions is called", NULL },
	{ 0, "stop-on", "PATTERN", OPTION_LIST, SETTING(record.stop_on),
	  "pause when one of these functions is called", NULL },
	{ 0, "keep-last", "SIZE", OPTION_SIZE, SETTING(record.keep_last),
	  "drop the oldest calls, to stay within SIZE", NULL },
	{ 0, "max-size", "SIZE", OPTION_SIZE, SETTING(record.max_size), "stop recording at SIZE",
	  NULL },
	HEADING(RARE_TITLE),
	{ 0, "project", "DIR", OPTION_STRING, SETTING(record.project),
	  "what --own-code shows (default: the git top level)", NULL },
	{ 0, "harness", "GLOB", OPTION_LIST, SETTING(record.harness),
	  "have readers hide these frames, such as a test runner's", NULL },
	{ 0, "clock", "CLOCK", OPTION_CHOICE, SETTING(record.clock), "the source of times",
	  clock_choices },
	{ 0, "hook", "HOOK", OPTION_CHOICE, SETTING(record.hook), "the Python hook", hook_choices },
	{ 0 },
};

const struct option_row attach_options[] = {
	HEADING("the program"),
	{ 'p', "pid", "PID", OPTION_COUNT, SETTING(record.pid),
	  "record a running process until Ctrl-C, and leave it running", NULL },
	{ 0, "duration", "TIME", OPTION_TIME, SETTING(record.duration), "with -p, stop after TIME",
	  NULL },
	{ 0, "children", NULL, OPTION_FLAG, SETTING(record.children),
	  "with -p, also record the descendants that it has already", NULL },
	{ 0, "ignore-seccomp", NULL, OPTION_FLAG, SETTING(record.ignore_seccomp),
	  "with -p, trust that its seccomp filter only makes calls fail", NULL },
	{ 0 },
};

static const struct option_row own_options[] = {
	HEADING(RARE_TITLE),
	{ 0, "in-process", NULL, OPTION_FLAG, SETTING(record.in_process),
	  "serve xtrace.record(), which gives this itself", NULL },
	{ 0 },
};

/* The recorder calls this about twenty times a second. */
static void show_analysis(bool busy)
{
	static unsigned ticks;

	if (busy && ++ticks >= ANALYSIS_PATIENCE)
		fprintf(stderr, "\rxtrace: analysing a binary for the first time %c",
			"|/-\\"[ticks / 2 % 4]);
	if (!busy && ticks >= ANALYSIS_PATIENCE)
		fputs("\r\033[K", stderr);
	ticks = busy ? ticks : 0;
}

static void tell_of_gaps(const char *directory)
{
	struct error error;
	AUTO(trace_close_at) struct trace *trace = trace_open(directory, &error);

	if (trace)
		command_warn_of_gaps(trace);
	else
		command_say("%s", error.text);
}

static void tell_of_result(const struct record_options *options, const struct record_result *result,
			   bool will_replay)
{
	signal(SIGPIPE, SIG_IGN);
	if (result->was_deleted) {
		command_say("the trace is lost: %s was deleted during the recording",
			    options->directory);
		return;
	}
	if (result->is_exposed)
		command_say("other users can read the trace, as the file system of %s ignores "
			    "permissions",
			    options->directory);
	if (result->write_error)
		command_say("cannot write all of the trace to %s: %s", options->directory,
			    strerror(result->write_error));
	if (result->has_gaps && !will_replay && !options->in_process)
		tell_of_gaps(options->directory);
	effects_warn(options, &result->effects);
	trigger_options_warn(options, result);
	if (result->has_gaps || result->write_error)
		return;
	if (!result->was_paused)
		selections_warn_of_unmatched(options);
	if (!result->calls && options->start_on.count && !result->effects.of[EFFECTS_OF_START][0])
		command_say("nothing was traced: --start-on did not begin the recording");
	else if (!result->calls && result->was_paused)
		command_say(
			"nothing was traced: the recording was paused; xtrace ctl start begins it");
	else if (!result->threads && options->keep_last)
		command_say("nothing was traced, or --keep-last left no room for it");
	else if (!result->threads && (options->python || options->module || options->code))
		command_say("nothing was traced: Python ended before it ran any code");
	else if (!result->calls && (options->patch.count || options->libcalls.count))
		command_say("nothing was traced: no patched function was called; xtrace info says "
			    "what was patched");
	else if (!result->calls && result->threads && options->memory_step &&
		 !record_has_filters(options))
		command_say(
			"no call was traced, so no function has the allocations; add -P '*' for "
			"a program built without -pg");
	else if (!result->threads && options->pid)
		command_say("nothing was traced: the process ran no Python or R code and no "
			    "instrumented "
			    "function; add -P '*' for a native program");
	else if (!result->threads)
		command_say("nothing was traced: the command ran no Python or R code and no "
			    "instrumented function; add --python for a script, or -P '*' for a "
			    "program built without -pg");
	else if (!result->calls && options->pid && !record_has_filters(options))
		command_say("the process made no call; xtrace replay shows where its threads were");
	else if (!result->calls && !will_replay)
		command_say("nothing was traced: no call passed the filters");
	else if (isatty(STDERR_FILENO) && !will_replay)
		closing_line_say(options, result);
	if (!result->calls && !result->was_paused && !will_replay)
		selections_warn_of_filters(options);
}

/* The options that are about starting a program. */
static const char *find_unfit_option(const struct record_options *options)
{
	if (options->python || options->module || options->code || options->arguments.count)
		return "a command";
	return options->startup ? "--startup" : NULL;
}

static bool check_attaching(const struct record_options *options, struct error *error)
{
	const char *unfit = options->in_process ? "--in-process" : find_unfit_option(options);
	const char *needy = options->duration	      ? "--duration"
			    : options->children	      ? "--children"
			    : options->ignore_seccomp ? "--ignore-seccomp"
						      : NULL;

	if (options->pid)
		return !unfit ||
		       error_set(error, "-p records a running process, so it cannot take %s",
				 unfit);
	return !needy || error_set(error, "%s needs -p", needy);
}

static bool read_sample_rate(struct record_options *options, struct error *error)
{
	const char *text = options->sample;

	if (!text)
		return true;
	options->sample_rate = *text ? strtoull(text, NULL, 10) : USUAL_SAMPLE_RATE;
	return (!text[strspn(text, "0123456789")] && options->sample_rate &&
		options->sample_rate <= MAX_SAMPLE_RATE) ||
	       error_set(error,
			 "--sample takes a number of samples a second from 1 to %d, not '%s'",
			 MAX_SAMPLE_RATE, text);
}

static bool read_memory_step(struct record_options *options, struct error *error)
{
	if (options->memory && !options->memory_step)
		options->memory_step = HEAP_DEFAULT_STEP;
	return options->memory_step <= HEAP_MAX_STEP ||
	       error_set(error, "--memory-step takes a size from 1 to 1GiB");
}

static void tell_of_attaching(const struct record_options *options, size_t children)
{
	AUTO_FREE char *others = children && options->children
					 ? memory_format(" and %zu of its descendants", children)
					 : memory_string("");

	if (children && !options->children)
		command_say("process %" PRIu64 " has %zu %s, which only --children would record",
			    options->pid, children, children == 1 ? "child" : "children");
	command_say("recording process %" PRIu64 "%s%s%s", options->pid, others,
		    options->duration ? " for " : " until Ctrl-C",
		    options->duration ? units_time(options->duration).text : "");
}

bool record_prepare(struct settings *settings, bool will_replay, struct error *error)
{
	struct record_options *options = &settings->record;
	const struct filter *filter = &settings->filter;

	options->directory = settings->directory;
	options->keep_stdout = will_replay;
	/* --own-code looks at callers, which -F would leave out. */
	if (!filter->own_code)
		options->only = filter->only;
	options->exclude = filter->exclude;
	options->regex = filter->regex;

	/* For live, which applies it as it reads. */
	options->threshold = will_replay && options->keep_slow.count ? 0 : filter->threshold;

	/* Depth counts the frames that are shown, and the runtime cannot tell which those hide. */
	options->depth = filter->hide.count || filter->files.count || filter->targets.count ||
					 filter->own_code
				 ? 0
				 : filter->depth;

	options->on_analysis = isatty(STDERR_FILENO) ? show_analysis : NULL;
	options->on_snapshot = options->in_process ? NULL : trigger_options_announce;

	options->wants_tally =
		isatty(STDERR_FILENO) && !will_replay && options->clock != RECORD_CLOCK_SAMPLED;

	return check_attaching(options, error) && read_sample_rate(options, error) &&
	       read_memory_step(options, error) &&
	       (!options->keep_last || !options->max_size ||
		error_set(error, "give either --keep-last or --max-size")) &&
	       (options->waits || !options->no_switches ||
		error_set(error, "--no-switches needs --waits")) &&
	       (!options->waits || options->clock != RECORD_CLOCK_SAMPLED ||
		error_set(error, "--waits needs the exact order of events among threads, "
				 "which --clock sampled does not give")) &&
	       selections_check(options, error) &&
	       trigger_options_check(options, will_replay, error);
}

int record_program(struct settings *settings, bool will_replay, int *wait_status)
{
	const struct record_options *options = &settings->record;
	struct record_result result;
	struct error error;
	struct sleeper_finder sleepers = { 0 };
	bool valid = record_prepare(settings, will_replay, &error);

	settings->record.on_pass = sleepers_on_pass;
	settings->record.pass_context = &sleepers;
	if (valid && !will_replay && options->clock == RECORD_CLOCK_SAMPLED && options->threshold &&
	    options->threshold < MIN_SAMPLED_THRESHOLD)
		command_say("with --clock sampled, a -t below 1 ms keeps calls by chance");

	int status = valid ? recorder_run(options, &result, &error) : STATUS_FAILED;

	settings->record.on_pass = NULL;
	settings->record.pass_context = NULL;
	show_analysis(false);

	if (status) {
		command_say("%s", error.text);
		return status;
	}
	tell_of_result(options, &result, will_replay);
	record_result_free(&result);
	*wait_status = result.status;
	return 0;
}

static bool prepare_in_process(struct settings *settings)
{
	const char *unfit = find_unfit_option(&settings->record);

	if (unfit)
		command_say("a recording inside a running program cannot take %s", unfit);
	else if ((settings->record.host = in_process_detach()) < 0)
		command_say("cannot start the recorder: %s", strerror(errno));
	return settings->record.host > 0;
}

/* Returns the path that `settings` then has, malloc'd, or NULL. */
static char *choose_directory(struct settings *settings)
{
	const struct record_options *options = &settings->record;
	int pid = options->pid ? (int)options->pid : options->host ? options->host : getpid();
	struct destination destination;
	struct error error;

	if (!destination_prepare(&destination, settings->directory, pid, &error)) {
		command_say("%s", error.text);
		free(destination.path);
		return NULL;
	}
	if (destination.lacks_rank)
		command_say("%%r stands for 0, as no launcher has given this process a rank");
	settings->directory = destination.path;
	return destination.path;
}

static int run(struct settings *settings)
{
	if (settings->record.in_process && !prepare_in_process(settings))
		return STATUS_FAILED;

	AUTO_FREE char *directory = choose_directory(settings);

	if (!directory)
		return STATUS_FAILED;
	settings->record.on_attached = tell_of_attaching;

	int wait_status;
	int status = record_program(settings, false, &wait_status);

	return status ? status : launch_end_like(wait_status);
}

const struct subcommand record_command = {
	.name = "record",
	.summary = "run a program and record its calls",
	.usage = "xtrace record [OPTIONS] --python[=EXE] SCRIPT [ARGS]\n"
		 "       xtrace record [OPTIONS] -m MODULE [ARGS]\n"
		 "       xtrace record [OPTIONS] -c CODE [ARGS]\n"
		 "       xtrace record [OPTIONS] [--] COMMAND [ARGS]\n"
		 "       xtrace record [OPTIONS] -p PID [--duration TIME] [--children]",
	.examples = "  xtrace record --python app.py --verbose\n"
		    "  xtrace record --python=.venv/bin/python -m pytest tests\n"
		    "  xtrace record -d checkout.data -F 'shop.checkout' ./run-server.sh\n"
		    "  xtrace record -p 4242 --children --duration 10s\n"
		    "  mpirun -n 4 xtrace record -d job --python solve.py\n"
		    "  xtrace record -P '*' --libcall libsqlite3 ./app\n"
		    "  cc -pg -o app app.c && xtrace record ./app\n",
	.tables = (const struct option_row *const[]){ directory_options, record_options,
						      trigger_options, filter_options,
						      attach_options, own_options, NULL },
	.runs_program = true,
	.run = run,
};
