#include "utils/record/recorder.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/layout.h"
#include "utils/format/value.h"
#include "utils/record/attach.h"
#include "utils/record/broker.h"
#include "utils/record/calibration.h"
#include "utils/record/costs.h"
#include "utils/record/drain.h"
#include "utils/record/header.h"
#include "utils/record/in_process.h"
#include "utils/record/install.h"
#include "utils/record/launch.h"
#include "utils/record/naming.h"
#include "utils/record/procfs.h"
#include "utils/record/relay.h"
#include "utils/record/resident.h"
#include "utils/record/sampler.h"
#include "utils/record/snapshot.h"
#include "utils/record/space.h"
#include "utils/record/stack_sampler.h"
#include "utils/record/switching.h"

#define MILLISECOND 1000000L

/*
 * While events flow, the recorder polls, which spares the program the system call that would wake
 * it. A nap is well short of the time in which the fastest thread fills its ring.
 */
#define NAP MILLISECOND
#define NAPS_BEFORE_SLEEP 20
#define SLEEP (50 * MILLISECOND)

/* Nothing rings when the kernel's buffers of switches fill, or a resident size is due. */
#define LIGHT_SLEEP (10 * MILLISECOND)

#define TINY_CALL 1000 /* nanoseconds */

struct recorder {
	const struct record_options *options;
	struct command command;
	struct install install;
	struct datadir datadir;
	struct header header;
	struct control *control;
	size_t control_size;
	struct broker broker;
	struct drain drain;
	struct residents residents;
	struct sampler sampler;
	struct space space;
	struct stack_sampler *stack_sampler;
	struct switching switching;
	struct tally tally;
	struct catalog catalog;
	struct triggers triggers;
	struct snapshot_source snapshots;
	struct naming *naming;
	struct launch launch;
	struct in_process_host host;
	struct attach attach;
	bool is_to_undo; /* the data directory was made, but the program could not be started */
};

/* The top of the git checkout around the working directory, else that directory. Malloc'd. */
static char *find_project(const struct record_options *options, struct error *error)
{
	const char *given = options->project;
	char *folder = given ? realpath(given, NULL) : procfs_working_folder((pid_t)options->pid);
	struct stat status;

	if (given && (!folder || stat(folder, &status) != 0 || !S_ISDIR(status.st_mode))) {
		error_set(error, "--project %s is not a directory", given);
		free(folder);
		return NULL;
	}
	if (!folder)
		return memory_string("");
	if (!given)
		memory_replace(&folder, path_checkout(folder));
	return folder;
}

/* Adds nothing if `text` is NULL. */
static void add_string(byte_array *file, enum control_tag tag, const char *text)
{
	if (!text)
		return;
	*array_add(file) = (uint8_t)tag;
	array_append(file, text, strlen(text) + 1);
}

static void add_strings(byte_array *file, enum control_tag tag, const string_array *texts)
{
	array_for_each(text, texts)
		add_string(file, tag, *text);
}

static void add_selections(byte_array *file, enum control_tag tag, const string_array *texts)
{
	array_for_each(text, texts) {
		const char *at = strrchr(*text, '@');
		AUTO_FREE char *pattern =
			memory_format("%.*s", at ? (int)(at - *text) : INT_MAX, *text);

		add_string(file, tag, pattern);
		add_string(file, CONTROL_FORMATS, at ? at + 1 : "");
	}
}

static bool create_control(struct recorder *recorder, struct error *error)
{
	const struct record_options *options = recorder->options;
	AUTO_FREE char *program =
		record_is_block(options) ? NULL : realpath(recorder->command.path, NULL);
	struct control settings = { 0 }, *control = &settings;
	AUTO_FREE byte_array file = { 0 };
	AUTO_FREE char *path = memory_format("%s/" LAYOUT_CONTROL, recorder->datadir.run);

	control->magic = CONTROL_MAGIC;
	control->clock = recorder->header.source;
	control->hook = (uint32_t)options->hook;
	control->startup = options->startup;
	control->libcall = !options->no_libcall;
	control->no_frameworks = options->no_frameworks;
	control->interpreter = options->interpreter;
	control->regex = options->regex;
	control->rule = (struct select_rule){ options->only.count > 0, (uint32_t)options->depth };
	control->recorder = RECORDER_ASLEEP;
	control->size_limit = options->max_size ? options->max_size : options->keep_last;
	control->disk_reserve = space_reserve(recorder->datadir.path);
	if (options->paused || options->start_on.count)
		control_pause(control, PAUSE_ASKED, recorder->header.first.ticks);
	control->halted = 0;
	control->types_only = options->types_only;
	control->call_sites = options->call_sites;
	control->value_size = options->value_size ? (uint32_t)options->value_size : VALUE_MAX_TEXT;
	control->logs = options->logs;
	control->samples_stacks = options->sample_rate > 0;
	control->waits = options->waits;
	control->memory_step = (uint32_t)options->memory_step;
	control->in_process = record_is_block(options);
	control->keeps_patches = options->guest != NULL;
	control->known_names = options->guest ? options->guest->known_names : 0;
	if (options->clock == RECORD_CLOCK_SAMPLED)
		control->sample_period =
			(uint64_t)(SAMPLER_PERIOD * header_rate(&recorder->header));
	array_append(&file, control, offsetof(struct control, strings));
	add_string(&file, CONTROL_RUNTIME, recorder->install.runtime);
	add_string(&file, CONTROL_HELPER, recorder->install.helper);
	add_string(&file, CONTROL_KEY, (const char *)&recorder->broker.key);
	add_strings(&file, CONTROL_ONLY, &options->only);
	add_strings(&file, CONTROL_NOT, &options->exclude);
	add_strings(&file, CONTROL_PATCH, &options->patch);
	add_strings(&file, CONTROL_UNPATCH, &options->unpatch);
	add_strings(&file, CONTROL_LIBCALL, &options->libcalls);
	add_selections(&file, CONTROL_ARGUMENTS, &options->with_arguments);
	add_selections(&file, CONTROL_RESULT, &options->with_results);
	add_strings(&file, CONTROL_BACKTRACE, &options->with_backtraces);
	add_strings(&file, CONTROL_LINES, &options->with_lines);
	add_strings(&file, CONTROL_START, &options->start_on);
	add_strings(&file, CONTROL_STOP, &options->stop_on);
	add_string(&file, CONTROL_LOADER, recorder->install.libraries);
	add_string(&file, CONTROL_CACHE, recorder->install.cache);
	add_string(&file, CONTROL_PROGRAM, program);
	array_add(&file);

	recorder->control = datadir_share(path, file.items, file.count, error);
	recorder->control_size = file.count;
	return recorder->control != NULL;
}

static void pin_modules(void *context, uint32_t process)
{
	struct recorder *recorder = context;

	naming_pin(recorder->naming, recorder->datadir.run, process);
}

static void open_perf_events(void *context, pid_t pid)
{
	struct recorder *recorder = context;
	const struct record_options *options = recorder->options;

	recorder->stack_sampler = stack_sampler_start(
		&(struct stack_sampler_setup){ options, &recorder->datadir, &recorder->install,
					       recorder->control, &recorder->header },
		pid);
	recorder->space.stack_sampler = recorder->snapshots.stack_sampler = recorder->stack_sampler;

	/* --keep-last could not drop the oldest switches from the header. */
	if (options->waits && !options->pid && !options->no_switches && !options->keep_last &&
	    !options->is_calibration)
		switching_open(&recorder->switching, pid, recorder->datadir.run, recorder->control,
			       &recorder->header);
}

/* A call that hangs would otherwise lose its start before it has its snapshot. */
static void save_overdue_calls(void *context, uint64_t before)
{
	struct recorder *recorder = context;

	drain_find_overdue(&recorder->drain, before);
	snapshot_take_if_due(&recorder->snapshots, recorder->options);
}

static bool begin_triggers(struct recorder *recorder, struct error *error)
{
	const struct record_options *options = recorder->options;
	struct triggers *triggers = &recorder->triggers;

	recorder->catalog = (struct catalog){ .control = recorder->control,
					      .run_folder = recorder->datadir.run,
					      .naming = recorder->naming };
	recorder->drain.threshold.catalog = &recorder->catalog;
	recorder->snapshots = (struct snapshot_source){
		.datadir = &recorder->datadir,
		.drain = &recorder->drain,
		.switching = &recorder->switching,
		.sampler = &recorder->sampler,
		.header = &recorder->header,
		.naming = recorder->naming,
	};
	*triggers = (struct triggers){ .catalog = &recorder->catalog,
				       .header = &recorder->header,
				       .control = recorder->control };
	if (!trigger_list_parse(&triggers->list, options, error))
		return false;
	triggers_begin(triggers, options->regex);
	recorder->drain.triggers = triggers->list.count ? triggers : NULL;
	return !options->snapshot_on.count || snapshot_check_place(&recorder->datadir, error);
}

static bool create_trace(struct recorder *recorder, const char *project, struct error *error)
{
	broker_open(&recorder->broker, recorder->datadir.run, &recorder->install,
		    (pid_t)recorder->options->pid);
	if (!header_create(&recorder->header, &recorder->datadir, recorder->options,
			   &recorder->command, project, error) ||
	    !create_control(recorder, error))
		return false;

	struct log_record weights = costs_typical();

	header_append(&recorder->header, &weights);
	recorder->sampler.control = recorder->control->sample_period ? recorder->control : NULL;
	recorder->sampler.header = &recorder->header;
	sampler_log(&recorder->sampler, true);
	recorder->drain.control = recorder->control;
	recorder->drain.pin = pin_modules;
	recorder->drain.context = recorder;
	recorder->drain.tally = recorder->options->wants_tally ? &recorder->tally : NULL;
	recorder->space = (struct space){
		.options = recorder->options,
		.datadir = &recorder->datadir,
		.control = recorder->control,
		.drain = &recorder->drain,
		.header = &recorder->header,
		.before_cut = save_overdue_calls,
		.context = recorder,
	};
	return begin_triggers(recorder, error) &&
	       drain_open(&recorder->drain, &recorder->datadir, error);
}

/* Whatever can be refused is refused before an earlier trace is moved. */
static int start(struct recorder *recorder, struct error *error)
{
	const struct record_options *options = recorder->options;
	pid_t host = options->pid ? (pid_t)MIN(options->pid, INT_MAX) : options->host;
	int status =
		record_is_block(options) ? 0 : command_resolve(&recorder->command, options, error);

	if (record_is_block(options))
		in_process_open(&recorder->host, host, &recorder->command);
	if (status)
		return status;

	AUTO_FREE char *project = find_project(options, error);
	bool made = project && install_find(&recorder->install, error) &&
		    (!options->pid ||
		     attach_prepare(&recorder->attach, options, &recorder->install, error)) &&
		    datadir_create(&recorder->datadir, recorder->options->directory, error);

	status = STATUS_FAILED;
	if (made && create_trace(recorder, project, error)) {
		recorder->launch = (struct launch){
			.command = &recorder->command,
			.runtime = recorder->install.runtime,
			.run_folder = recorder->datadir.run,
			.key = (const char *)&recorder->broker.key,
			.doorbell = &recorder->control->doorbell,
			.pid = host,
			.on_fork = open_perf_events,
			.context = recorder,
		};
		if (record_is_block(options))
			open_perf_events(recorder, host);
		status = record_is_block(options) ? 0 : launch_start(&recorder->launch, error);
	}
	recorder->is_to_undo = made && status;
	return status;
}

static void take_snapshot(struct recorder *recorder)
{
	struct control *control = recorder->control;

	control->snapshot_path[sizeof(control->snapshot_path) - 1] = '\0';
	control->snapshot_error =
		snapshot_write(&recorder->snapshots, control->snapshot_path, NULL);
	control->wants_snapshot = false;
}

static void tell_of_pass(struct recorder *recorder, uint64_t monotonic, bool is_last)
{
	struct record_pass pass = { recorder->control, &recorder->header, recorder->datadir.run,
				    monotonic, is_last };

	if (recorder->options->memory_step)
		residents_read(&recorder->residents, &pass);
	if (recorder->options->on_pass)
		recorder->options->on_pass(recorder->options->pass_context, &pass);
}

static int drain_until_end(struct recorder *recorder)
{
	struct control *control = recorder->control;
	uint64_t last_sweep = recorder->header.first.monotonic;
	unsigned naps = NAPS_BEFORE_SLEEP;
	int status = 0;

	for (;;) {
		uint32_t rung = control->doorbell;

		if (record_is_block(recorder->options)
			    ? in_process_has_ended(&recorder->host, control)
			    : launch_has_ended(&recorder->launch, &status))
			return status;
		if (recorder->options->guest && recorder->options->guest->is_cancelled)
			return status;

		struct clock_sample sample = header_sample_clock(&recorder->header);
		uint64_t now = sample.monotonic;
		bool sweep = now - last_sweep >= SLEEP;

		last_sweep = sweep ? now : last_sweep;
		if (sweep && recorder->options->on_analysis)
			recorder->options->on_analysis(control->analyses > 0);
		header_update_clock(&recorder->header, false);
		sampler_log(&recorder->sampler, false);
		recorder->drain.now = sample.ticks;
		recorder->drain.threshold.ticks =
			header_ticks_at_least(&recorder->header, recorder->options->threshold);
		recorder->tally.tiny = header_ticks_at_least(&recorder->header, TINY_CALL);
		space_keep(&recorder->space, sample);
		tell_of_pass(recorder, now, false);
		if (control->wants_snapshot)
			take_snapshot(recorder);
		if (switching_drain(&recorder->switching))
			naps = 0;

		bool is_busy = drain_pass(&recorder->drain,
					  sweep ? DRAIN_FINISHED_THREADS : DRAIN_FULL_CHUNKS);

		snapshot_take_if_due(&recorder->snapshots, recorder->options);
		if (is_busy) {
			control->recorder = RECORDER_POLLING;
			naps = 0;
			continue;
		}

		bool polling = naps < NAPS_BEFORE_SLEEP;
		long sleep = switching_is_open(&recorder->switching) || control->memory_step
				     ? LIGHT_SLEEP
				     : SLEEP;

		naps += polling;
		control->recorder = recorder->drain.error ? RECORDER_GONE
				    : polling		  ? RECORDER_POLLING
							  : RECORDER_ASLEEP;
		syscall(SYS_futex, &control->doorbell, FUTEX_WAIT, rung,
			&(struct timespec){ .tv_nsec = polling ? NAP : sleep });
	}
}

static void finish(struct recorder *recorder, struct record_result *result)
{
	struct control *control = recorder->control;
	struct log_record end = { .type = LOG_END };

	end.numbers[END_TICKS] = recorder->drain.now =
		recorder->options->pid ? recorder->attach.ended_at
				       : header_sample_clock(&recorder->header).ticks;
	control->recorder = RECORDER_GONE;
	control->is_unattended = true;
	sampler_stop(&recorder->sampler);
	stack_sampler_stop(recorder->stack_sampler);
	tell_of_pass(recorder, 0, true);
	/* The second pass ends the threads that the first found no room for. */
	for (int pass = 0; pass == 0 || (pass == 1 && recorder->drain.is_full); pass++) {
		recorder->space.next_measure = 0;
		space_keep(&recorder->space, header_sample_clock(&recorder->header));
		drain_pass(&recorder->drain, DRAIN_EVERYTHING);
	}
	snapshot_take_if_due(&recorder->snapshots, recorder->options);
	switching_flush(&recorder->switching);
	stack_sampler_finish(recorder->stack_sampler);
	space_keep(&recorder->space, header_sample_clock(&recorder->header));
	if (control->modules)
		naming_store(recorder->naming, recorder->datadir.run, control->processes,
			     &recorder->header);
	for (uint32_t process = 1, last = control->processes; process <= last; process++)
		header_add_seal(&recorder->header, recorder->datadir.run, process);
	if (!control->processes)
		header_add_gap(&recorder->header, recorder->launch.pid,
			       "the program did not load xtrace's runtime; is it statically "
			       "linked, setuid, or built for another CPU?");
	header_update_clock(&recorder->header, true);
	sampler_log(&recorder->sampler, true);
	end.numbers[END_PID] = (uint64_t)recorder->launch.pid;
	end.numbers[END_STATUS] = (uint64_t)result->status;
	end.numbers[END_EVENTS_SIZE] = recorder->drain.size;
	end.numbers[END_THREADS] = recorder->drain.threads_opened;
	header_append(&recorder->header, &end);
	broker_close(&recorder->broker);
	if (!recorder->options->is_calibration && !recorder->options->guest)
		calibration_store(recorder->options, &recorder->install, &recorder->drain,
				  &recorder->header);

	result->was_deleted = datadir_is_deleted(&recorder->datadir, recorder->header.fd);
	result->is_exposed = datadir_is_exposed(&recorder->datadir, recorder->header.fd);
	result->calls = recorder->drain.calls;
	result->size = recorder->drain.size;
	result->threads = recorder->drain.threads_opened;
	result->tally = recorder->tally;
	result->triggers = recorder->triggers.list;
	result->snapshots = recorder->snapshots.tally;
	result->forced_calls = recorder->triggers.forced;
	result->effects = control->effects;
	result->was_paused = control->ever_paused & PAUSE_ASKED;
	result->has_gaps = control->gaps || !control->processes ||
			   (control->ever_paused & (PAUSE_SIZE | PAUSE_DISK));
	result->write_error =
		recorder->drain.error ? recorder->drain.error : recorder->header.error;
}

static void start_attaching(struct recorder *recorder)
{
	struct attach *attach = &recorder->attach;

	attach->control = recorder->control;
	attach->broker = &recorder->broker;
	attach->header = &recorder->header;
	attach->watched = &recorder->host;
	attach->run_folder = recorder->datadir.run;
	attach_start(attach);
}

int recorder_run(const struct record_options *options, struct record_result *result,
		 struct error *error)
{
	struct recorder recorder = { .options = options, .drain.fd = -1, .host.fd = -1 };

	header_start_clock(&recorder.header, options->clock);
	recorder.naming = naming_new();

	int status = start(&recorder, error);

	if (!status) {
		if (options->guest)
			options->guest->on_ready(options->guest->context, recorder.datadir.run);
		else if (options->in_process)
			in_process_announce(recorder.datadir.run);
		else
			launch_step_aside(options->keep_stdout);
		broker_start(&recorder.broker);
		sampler_start(&recorder.sampler);
		if (options->pid)
			start_attaching(&recorder);
		result->status = drain_until_end(&recorder);
		if (options->pid && !attach_finish(&recorder.attach, &recorder.header, error)) {
			recorder.is_to_undo = true;
			status = STATUS_FAILED;
			sampler_stop(&recorder.sampler);
		}
	}
	if (!status) {
		finish(&recorder, result);
		if (!record_is_block(options))
			relay_restore();
		else if (options->in_process && record_has_selections(options) && !options->guest)
			in_process_keep_warnings(recorder.datadir.run, recorder.header.fd);
	}
	broker_close(&recorder.broker);
	switching_close(&recorder.switching);
	residents_free(&recorder.residents);
	stack_sampler_free(recorder.stack_sampler);
	drain_close(&recorder.drain);
	triggers_end(&recorder.triggers);
	catalog_free(&recorder.catalog);
	if (status)
		trigger_list_free(&recorder.triggers.list);
	if (recorder.control)
		munmap(recorder.control, recorder.control_size);
	file_close_at(&recorder.header.fd);
	file_close_at(&recorder.host.fd);

	/* Only now, as NFS and FUSE keep a folder for as long as a file in it is open. */
	if (recorder.is_to_undo)
		datadir_undo(&recorder.datadir);
	attach_free(&recorder.attach);
	naming_free(recorder.naming);
	datadir_free(&recorder.datadir);
	install_free(&recorder.install);
	command_free(&recorder.command);
	return status;
}

void record_result_free(struct record_result *result)
{
	tally_free(&result->tally);
	trigger_list_free(&result->triggers);
}
