#include "utils/stacks/sleepers.h"

#include <stdatomic.h>
#include <sys/param.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/layout.h"
#include "utils/format/log_file.h"
#include "utils/format/name.h"
#include "utils/format/proc.h"
#include "utils/record/procfs.h"
#include "utils/stacks/stacks.h"

#define CHECK_PERIOD 250000000u /* nanoseconds */

/* --start-on may fire for every request. These bound the recorder's time and the header's size. */
#define LOOK_PERIOD 1000000000u
#define REST_FACTOR 20 /* times the length of the last look */
#define MAX_NOTED 10000

/* One look at all the traced processes. */
struct round {
	struct sleeper_finder *finder;
	const struct record_pass *pass;
	struct pattern *patterns;
	size_t pattern_count;
	MAP(pid_t) pids; /* by PID namespace, pid there, and time of birth */
};

static void list_processes(struct round *round)
{
	AUTO_FREE number_array pids = file_list_numbered("/proc", "");

	array_for_each(pid, &pids) {
		uint64_t namespace = procfs_namespace((pid_t)*pid);
		struct procfs_text status = procfs_read((pid_t)*pid, "status");
		struct procfs_text line = procfs_read((pid_t)*pid, "stat");
		struct proc_stat stat;

		if (!proc_parse_stat(line.text, &stat) || stat.state == 'Z')
			continue;

		const uint64_t key[] = { namespace, proc_parse_pids(status.text, "\nNSpid:").last,
					 stat.birth };

		*map_at(&round->pids, key, sizeof(key)) = (pid_t)*pid;
	}
}

/* The pid of a process that is alive and still recorded, or 0. Each is given only once. */
static pid_t take_pid(struct round *round, uint32_t process)
{
	AUTO(log_file_close) struct log_file file = { 0 };
	struct log_record record;

	if (!log_file_open_process(&file, round->pass->run_folder, process) ||
	    !log_file_next(&file, &record))
		return 0;

	uint64_t key[] = { record.numbers[PROCESS_NAMESPACE], record.numbers[PROCESS_PID],
			   record.numbers[PROCESS_BIRTH] };
	pid_t *place = map_find(&round->pids, key, sizeof(key));

	/* The namespace of a process that may not be read is not known, but that is to be told. */
	key[0] = 0;
	place = place ? place : map_find(&round->pids, key, sizeof(key));

	pid_t pid = place ? *place : 0;

	if (place)
		*place = 0;
	while (pid && log_file_next(&file, &record))
		if (record.type == LOG_EXIT)
			return 0;
	return pid;
}

/* As the runtime has it. Malloc'd. */
static char *absolute_file(pid_t pid, const char *file)
{
	AUTO_FREE char *through_link = memory_format("/proc/%d/cwd/%s", pid, file);
	AUTO_FREE char *folder = procfs_working_folder(pid);

	if (*file == '/' || *file == '<' || access(through_link, F_OK) != 0 || !folder)
		return memory_string(file);
	return memory_format("%s/%s", folder, file + (strncmp(file, "./", 2) == 0 ? 2 : 0));
}

static uint32_t id_of(struct round *round, pid_t pid, const struct stack_function *function,
		      const char *relative)
{
	AUTO_FREE char *file = absolute_file(pid, relative);
	AUTO_FREE char *key = memory_format("%s\n%s\n%s\n%u", function->module, function->qualname,
					    file, function->line);
	uint32_t *id = map_at(&round->finder->ids, key, strlen(key));
	struct log_record record = { .type = LOG_FUNCTION };

	if (*id)
		return *id;
	record.numbers[FUNCTION_ID] = *id = ++round->pass->control->functions;
	record.numbers[FUNCTION_KIND] = FUNCTION_KIND_PYTHON;
	record.numbers[FUNCTION_LINE] = function->line;
	record.numbers[FUNCTION_AWAITS] = function->awaits;
	record.strings[FUNCTION_MODULE] = log_text(function->module);
	record.strings[FUNCTION_QUALNAME] = log_text(function->qualname);
	record.strings[FUNCTION_FILE] = log_text(file);
	header_append(round->pass->header, &record);
	return *id;
}

/* Those that the recording's filters let through, outermost first. */
static void list_ids(struct round *round, const struct stack_thread *thread, number_array *ids)
{
	uint32_t state = 0;

	for (size_t i = thread->frames.count; i--;) {
		const struct stack_frame *frame = &thread->frames.items[i];

		if (strcmp(frame->function.module, NAME_API_MODULE) == 0)
			continue;
		state = select_enter(
			&round->pass->control->rule, state,
			patterns_mark(round->patterns, round->pattern_count, frame->name) |
				(name_is_import(frame->function.module) ? SELECT_IMPORT : 0));
		if (!(state & SELECT_HIDDEN))
			*array_add(ids) = id_of(round, thread->pid, &frame->function, frame->file);
	}
}

static struct log_record record_of(struct sleeper_thread thread, uint64_t ticks)
{
	struct log_record record = { .type = LOG_SLEEPER };

	record.numbers[SLEEPER_PROCESS] = thread.process;
	record.numbers[SLEEPER_TID] = (uint32_t)thread.inner_tid;
	record.numbers[SLEEPER_TICKS] = ticks;
	return record;
}

static void note_thread(struct round *round, uint32_t process, const struct stack_thread *thread,
			uint64_t ticks)
{
	struct sleeper_thread sleeper = { process, thread->inner_tid, thread->tid };
	struct log_record record = record_of(sleeper, ticks);
	struct procfs_text kernels = procfs_read(thread->tid, "comm");
	AUTO_FREE number_array ids = { 0 };

	list_ids(round, thread, &ids);
	if (!ids.count)
		return;

	/* In a trace, a main thread has the kernel's name. */
	kernels.text[strcspn(kernels.text, "\n")] = '\0';
	record.strings[SLEEPER_NAME] =
		log_text(thread->tid == thread->pid ? kernels.text : thread->name);
	record.strings[SLEEPER_FRAMES] =
		(struct log_string){ (const char *)ids.items, ids.count * sizeof(*ids.items) };
	header_append(round->pass->header, &record);
	*array_add(&round->finder->threads) = sleeper;
	round->finder->noted++;
}

static void add_gap(const struct record_pass *pass, const char *cause)
{
	AUTO_FREE char *reason = memory_format(
		"a thread that was blocked when recording resumed has no frames until it runs: %s",
		cause);

	header_append(pass->header,
		      &(struct log_record){ .type = LOG_GAP,
					    .numbers[GAP_REQUESTED] = true,
					    .strings[GAP_REASON] = log_text(reason) });
}

static void note_process(struct round *round, uint32_t process, pid_t pid)
{
	AUTO(stacks_free) struct stacks stacks = { 0 };
	struct error error;

	if (!stacks_of_process(&stacks, pid,
			       &(struct stacks_options){ .no_stop = true, .python_only = true },
			       &error)) {
		/* It counts as noted, since its gap takes room too. */
		round->finder->noted++;
		if (*procfs_read(pid, "cmdline").text)
			add_gap(round->pass, error.text);
		return;
	}

	/* After the reading, so that a thread that has moved meanwhile has an earlier event. */
	uint64_t ticks = header_read_ticks(round->pass->header);

	array_for_each(thread, &stacks.threads)
		note_thread(round, process, thread, ticks);
}

/* The latest log of a pid is that of its present program. */
static void note_all(struct sleeper_finder *finder, const struct record_pass *pass)
{
	AUTO_FREE number_array logs = file_list_numbered(pass->run_folder, LAYOUT_LOG);
	struct round round = { .finder = finder, .pass = pass };

	round.patterns = patterns_from_control(pass->control, &round.pattern_count);
	list_processes(&round);
	for (size_t i = logs.count; i--;) {
		pid_t pid = take_pid(&round, logs.items[i]);

		if (pid)
			note_process(&round, logs.items[i], pid);
	}
	for (size_t i = 0; i < round.pattern_count; i++)
		pattern_free(&round.patterns[i]);
	free(round.patterns);
	map_free(&round.pids);
}

static void end_those_gone(struct sleeper_finder *finder, const struct record_pass *pass)
{
	size_t kept = 0;

	array_for_each(thread, &finder->threads) {
		struct procfs_text status = procfs_read(thread->tid, "status");
		struct log_record end = record_of(*thread, header_read_ticks(pass->header));

		if (pass->is_last || strchr("ZX", *procfs_field(&status, "State")))
			header_append(pass->header, &end);
		else
			finder->threads.items[kept++] = *thread;
	}
	finder->threads.count = kept;
}

static void look(struct sleeper_finder *finder, const struct record_pass *pass)
{
	struct control *control = pass->control;
	bool had_room = finder->noted < MAX_NOTED;

	/* The analysis of waits would take a sleeper, which has no syncs, for a busy thread. */
	if (control->paused || control->waits || pass->is_last || finder->threads.count)
		return;
	note_all(finder, pass);
	finder->next_look = pass->monotonic +
			    MAX(LOOK_PERIOD, REST_FACTOR * (header_read_clock(CLOCK_MONOTONIC) -
							    pass->monotonic));
	if (had_room && finder->noted >= MAX_NOTED && control->effects.of[EFFECTS_OF_START][0])
		add_gap(pass, "--start-on had fired too often");
}

void sleepers_on_pass(void *context, const struct record_pass *pass)
{
	struct sleeper_finder *finder = context;
	struct control *control = pass->control;

	/* These are read first, so that the pause that came before them is seen below. */
	bool is_asked = control->wants_sleepers;
	bool is_due = pass->monotonic >= finder->next_look && finder->noted < MAX_NOTED &&
		      atomic_exchange(&control->has_new_window, false);
	uint64_t paused_at = atomic_exchange(&control->first_paused_at, 0);

	if (paused_at && finder->threads.count) {
		struct log_record end = record_of((struct sleeper_thread){ 0 }, paused_at);

		header_append(pass->header, &end);
		finder->threads.count = 0;
	}
	if (is_asked || is_due)
		look(finder, pass);
	if (is_asked)
		control->wants_sleepers = false;
	if (pass->is_last || pass->monotonic - finder->checked_at >= CHECK_PERIOD) {
		end_those_gone(finder, pass);
		finder->checked_at = pass->monotonic;
	}
	if (pass->is_last) {
		free(finder->threads.items);
		map_free(&finder->ids);
		*finder = (struct sleeper_finder){ 0 };
	}
}
