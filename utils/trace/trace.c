#include "utils/trace/trace.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#include "utils/base/file.h"
#include "utils/base/text.h"
#include "utils/format/heap.h"
#include "utils/format/layout.h"
#include "utils/format/log_file.h"
#include "utils/format/stack_sample.h"
#include "utils/trace/completeness.h"
#include "utils/trace/dropped.h"
#include "utils/trace/functions.h"
#include "utils/trace/heap.h"
#include "utils/trace/lanes.h"
#include "utils/trace/limits.h"
#include "utils/trace/logical.h"
#include "utils/trace/processes.h"
#include "utils/trace/threads.h"

void trace_give_gaps_their_actors(struct trace *trace)
{
	AUTO(gaps_free) struct gaps found = trace->gaps;

	trace->gaps = (struct gaps){ 0 };
	array_for_each(gap, &found) {
		const struct process *image = processes_find(trace, gap->process.number);
		struct actor unknown = { .id = gap->process.id };

		gap->process = image && image->pid == unknown.id ? image->actor : unknown;
		gaps_put(&trace->gaps, *gap);
	}
}

void trace_add_logged_gap(struct trace *trace, uint32_t log, const struct log_record *record)
{
	int cause = (int)record->numbers[GAP_ERRNO];
	AUTO_FREE char *reason = memory_format(cause ? "%s (%s)" : "%s",
					       record->strings[GAP_REASON].text, strerror(cause));
	struct actor process = { .number = log, .id = (int32_t)record->numbers[GAP_PID] };

	gaps_put(&trace->gaps, (struct gap){ reason, process, record->numbers[GAP_REQUESTED],
					     record->numbers[GAP_OF_SAMPLES] });
}

bool trace_is_complete(const struct trace *trace)
{
	array_for_each(gap, &trace->gaps)
		if (!gap->requested)
			return false;
	return true;
}

const char *function_kind_name(enum function_kind kind)
{
	static const char *const names[] = { "python", "builtin", "native",  "region",
					     "gc",     "await",	  "sampled", "r" };

	return (size_t)kind < COUNT_OF(names) ? names[kind] : "unknown";
}

/* Takes a malloc'd string. */
static const char *keep(struct trace *trace, char *text)
{
	const char *kept = intern_string(&trace->strings, text);

	free(text);
	return kept;
}

static bool take_description(struct trace *trace, const struct log_record *record,
			     struct error *error)
{
	const struct log_string *strings = record->strings;

	trace->format = record->numbers[TRACE_FORMAT];
	if (trace->format != FORMAT_VERSION)
		return error_set(error,
				 "%s has format %llu, from xtrace %.32s; this one reads format %d, "
				 "so upgrade xtrace",
				 trace->directory, (unsigned long long)trace->format,
				 strings[TRACE_VERSION].text, FORMAT_VERSION);
	if (strchr(strings[TRACE_RUN].text, '/') ||
	    strncmp(strings[TRACE_RUN].text, LAYOUT_RUN_PREFIX, strlen(LAYOUT_RUN_PREFIX)) != 0)
		return error_set(error, "the header of %s is damaged", trace->directory);
	trace->recording->run_folder =
		keep(trace, memory_format("%s/%s", trace->directory, strings[TRACE_RUN].text));
	trace->command = keep(
		trace, text_join_words(strings[TRACE_COMMAND].text, strings[TRACE_COMMAND].length));
	trace->options = keep(
		trace, text_join_words(strings[TRACE_OPTIONS].text, strings[TRACE_OPTIONS].length));
	trace->version = intern_string(&trace->strings, strings[TRACE_VERSION].text);
	trace->cwd = intern_string(&trace->strings, strings[TRACE_CWD].text);
	trace->project = intern_string(&trace->strings, strings[TRACE_PROJECT].text);
	trace->host = trace->recording->host =
		intern_string(&trace->strings, strings[TRACE_HOST].text);
	trace->system = intern_string(&trace->strings, strings[TRACE_SYSTEM].text);
	trace->recording->clock = (uint32_t)record->numbers[TRACE_CLOCK];
	trace->recording->start = record->numbers[TRACE_TICKS];
	trace->realtime = trace->recording->realtime = record->numbers[TRACE_REALTIME];
	trace->recording->clock_error = record->numbers[TRACE_CLOCK_ERROR];
	trace->threshold = record->numbers[TRACE_THRESHOLD];
	trace->runs_dropped_by = trace->threshold ? "-t" : NULL;
	trace->has_values = record->numbers[TRACE_HAS_VALUES];
	trace->cores = (uint32_t)record->numbers[TRACE_CORES];
	trace->corrects_names = record->numbers[TRACE_CORRECTS_NAMES];
	trace->additions = (unsigned)record->numbers[TRACE_ADDITIONS];
	trace->is_attached = record->numbers[TRACE_ATTACHED];
	trace->is_in_process = record->numbers[TRACE_IN_PROCESS];
	return true;
}

static void take_clock(struct trace *trace, const struct log_record *record, uint64_t monotonic)
{
	uint64_t ticks = record->numbers[CLOCK_AT_TICKS] - trace->recording->start;
	unsigned __int128 elapsed = record->numbers[CLOCK_AT_MONOTONIC] - monotonic;

	if (ticks)
		trace->recording->tick_scale = (uint64_t)((elapsed << 32) / ticks);
}

static void take_end(struct trace *trace, const struct log_record *record)
{
	trace->has_end = true;
	trace->pid = (int32_t)record->numbers[END_PID];
	trace->status = (int)record->numbers[END_STATUS];
	trace->recording->end = record->numbers[END_TICKS];
	trace->events_size = record->numbers[END_EVENTS_SIZE];
	trace->thread_count = record->numbers[END_THREADS];
}

static void take_costs(struct trace *trace, const struct log_record *record)
{
	trace->recording->costs = (struct tracer_costs){
		.python = MIN(record->numbers[COSTS_PYTHON], LIMIT_COST),
		.native = MIN(record->numbers[COSTS_NATIVE], LIMIT_COST),
		.sync = MIN(record->numbers[COSTS_SYNC], LIMIT_COST),
		.are_timed = record->numbers[COSTS_ARE_TIMED],
	};
}

static void take_weights(struct trace *trace, const struct log_record *record)
{
	trace->has_weights = true;
	trace->weights_are_timed = record->numbers[WEIGHTS_ARE_TIMED];
	for (size_t i = 0; i < COST_WEIGHED; i++)
		trace->recording->weights[i] = (int32_t)record->numbers[cost_place(i)];
}

static void take_sampling(struct trace *trace, const struct log_record *record)
{
	trace->sampling = (struct sampling){
		.period = record->numbers[SAMPLING_PERIOD],
		.time = record->numbers[SAMPLING_TIME],
		.misses = record->numbers[SAMPLING_MISSES],
		.longest_miss = record->numbers[SAMPLING_LONGEST_MISS],
	};
}

static void take_stack_sampling(struct trace *trace, const struct log_record *record)
{
	trace->stack_sampling = (struct stack_sampling){
		.period = MIN(record->numbers[STACK_SAMPLING_PERIOD], STACK_SAMPLE_MAX_PERIOD),
		.has_kernel = record->numbers[STACK_SAMPLING_HAS_KERNEL],
	};
	trace->recording->stack_period = trace->stack_sampling.period;
	trace->recording->stack_samples_size = record->numbers[STACK_SAMPLING_SIZE];
}

static void take_heap(struct trace *trace, const struct log_record *record)
{
	trace->recording->heap_step = MIN(record->numbers[HEAP_STEP], HEAP_MAX_STEP);
	trace->recording->heap_whole_from = record->numbers[HEAP_WHOLE_FROM];
}

static void take_harness(struct trace *trace, const struct log_record *record)
{
	if (trace->harness.count < LIMIT_HARNESS_PATTERNS)
		*array_add(&trace->harness) =
			intern_string(&trace->strings, record->strings[HARNESS_PATTERN].text);
}

static void take_cut(struct trace *trace)
{
	trace->is_cut = true;
	gaps_add_requested(&trace->gaps, DROPPED_REASON);
}

static void take_snapshot(struct trace *trace, const struct log_record *record)
{
	const char *cause = intern_string(&trace->strings, record->strings[SNAPSHOT_CAUSE].text);

	if (record->type == LOG_COPIED) {
		*array_add(&trace->snapshots) = (struct snapshot){
			intern_string(&trace->strings, record->strings[SNAPSHOT_PATH].text), cause
		};
		return;
	}

	AUTO_FREE char *reason = memory_format("this is a snapshot, made because %s", cause);

	trace->is_snapshot = true;
	gaps_add_requested(&trace->gaps,
			   *cause ? reason : "this is a snapshot, and the program ran on");
}

static bool explain_absence(const char *directory, struct error *error)
{
	AUTO_FREE char *path = memory_format("%s/" LAYOUT_FAILURE, directory);
	char reason[400] = "";

	if (file_read_start(path, reason, sizeof(reason) - 1) > 0)
		return error_set(error, "%.*s", (int)strcspn(reason, "\r\n"), reason);
	return error_set(error,
			 "there is no trace in %s; make one with xtrace record, or give its "
			 "directory with -d",
			 directory);
}

static bool read_header(struct trace *trace, struct functions *functions,
			struct completeness *completeness, struct sleepers *sleepers,
			struct error *error)
{
	AUTO_FREE char *path = memory_format("%s/" LAYOUT_HEADER, trace->directory);
	AUTO(log_file_close) struct log_file file = { 0 };
	struct log_record record;

	trace->is_live = file_is_locked(path);
	if (!log_file_open(&file, path)) {
		if (errno == ENOENT || errno == ENOTDIR)
			return explain_absence(trace->directory, error);
		return error_set(error, "cannot read %s: %s", path, strerror(errno));
	}
	if (!log_file_next(&file, &record) || record.type != LOG_TRACE)
		return error_set(error, "%s is damaged, or is not from xtrace", path);
	if (!take_description(trace, &record, error))
		return false;

	uint64_t monotonic = record.numbers[TRACE_MONOTONIC];

	while (log_file_next(&file, &record)) {
		sleepers_take(sleepers, trace, &record);
		if (record.type == LOG_CLOCK)
			take_clock(trace, &record, monotonic);
		else if (record.type == LOG_END)
			take_end(trace, &record);
		else if (record.type == LOG_GAP)
			trace_add_logged_gap(trace, 0, &record);
		else if (record.type == LOG_SYMBOL)
			functions_add_symbol(functions, &record);
		else if (record.type == LOG_HARNESS)
			take_harness(trace, &record);
		else if (record.type == LOG_COSTS)
			take_costs(trace, &record);
		else if (record.type == LOG_WEIGHTS)
			take_weights(trace, &record);
		else if (record.type == LOG_SAMPLING)
			take_sampling(trace, &record);
		else if (record.type == LOG_STACK_SAMPLING)
			take_stack_sampling(trace, &record);
		else if (record.type == LOG_HEAP)
			take_heap(trace, &record);
		else if (record.type == LOG_CUT)
			take_cut(trace);
		else if (record.type == LOG_HAS_SITES)
			array_at(&trace->sites, 0)->file = "";
		else if (record.type == LOG_SNAPSHOT || record.type == LOG_COPIED)
			take_snapshot(trace, &record);
		else if (record.type == LOG_FUNCTION)
			functions_add(functions, &record);
		else if (record.type == LOG_LACKS_RUNS)
			trace->runs_dropped_by = "--keep-slow";
		else if (record.type == LOG_SEAL)
			completeness_add_seal(completeness, &record);
	}
	if (trace->is_live)
		gaps_add(&trace->gaps, NULL, TRACE_LIVE_REASON);
	else if (file.damaged || file.offset < file.size)
		gaps_add(&trace->gaps, NULL, "the end of the header file is damaged");
	return trace->recording->tick_scale ||
	       error_set(error, "%s is damaged: it has no clock", path);
}

static bool load(struct trace *trace, const char *directory, struct name_book *book,
		 struct error *error)
{
	AUTO(functions_free) struct functions *functions = functions_new(trace);
	AUTO(completeness_free) struct completeness completeness = { 0 };
	AUTO(sleepers_free) struct sleepers sleepers = { 0 };

	trace->directory = intern_string(&trace->strings, directory);
	trace->recording = *array_add(&trace->recordings) =
		memory_zeroed(1, sizeof(struct recording));
	*trace->recording = (struct recording){ .directory = trace->directory, .events_fd = -1 };
	if (!read_header(trace, functions, &completeness, &sleepers, error))
		return false;
	completeness_begin(&completeness, trace);

	/* Events come first: a process that is still running logs each name before it uses it. */
	threads_load(trace, &completeness);
	processes_load(trace, functions, &completeness, &sleepers);
	actors_find(trace);
	trace_give_gaps_their_actors(trace);
	if (book)
		functions_borrow(functions, book);
	functions_finish(functions);
	logical_add_function(trace);
	completeness_compare(&completeness, trace);
	return true;
}

struct trace *trace_open_with(const char *directory, struct name_book *book, struct error *error)
{
	struct trace *trace = memory_zeroed(1, sizeof(*trace));

	if (load(trace, directory, book, error))
		return trace;
	trace_close(trace);
	return NULL;
}

struct trace *trace_open_part(const char *directory, struct intern *strings, struct error *error)
{
	struct trace *trace = memory_zeroed(1, sizeof(*trace));

	trace->strings = *strings;

	bool is_loaded = load(trace, directory, NULL, error);

	*strings = trace->strings;
	trace->strings = (struct intern){ 0 };
	if (is_loaded)
		return trace;
	trace_close(trace);
	return NULL;
}

void trace_add_remark(struct trace *trace, const char *format, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	*array_add(&trace->remarks) = intern_string(&trace->strings, text);
}

void trace_extend(struct trace *trace, uint64_t now)
{
	array_for_each(thread, &trace->threads)
		if (thread->is_running && thread->process && !thread->process->has_left &&
		    thread->recording->host == trace->host &&
		    thread->recording->clock == trace->recording->clock)
			thread->process->end = MAX(thread->process->end, now);
}

void trace_close(struct trace *trace)
{
	heap_free(trace);
	array_for_each(recording, &trace->recordings) {
		file_close_at(&(*recording)->events_fd);
		free((*recording)->function_of_id);
		free((*recording)->site_of_id);
		free(*recording);
	}
	free(trace->recordings.items);
	array_for_each(thread, &trace->threads) {
		free(thread->chunks.items);
		free(thread->copied.items);
	}
	free(trace->threads.items);
	free(trace->processes.items);
	free(trace->functions.items);
	free(trace->sites.items);
	array_for_each(patching, &trace->patchings)
		free(patching->refusals.items);
	free(trace->patchings.items);
	free(trace->snapshots.items);
	free(trace->harness.items);
	free(trace->remarks.items);
	free(trace->unread.items);
	free(trace->alignment.offsets.items);
	lanes_free(trace);
	logical_free(trace);
	gaps_free(&trace->gaps);
	intern_free(&trace->strings);
	free(trace);
}
