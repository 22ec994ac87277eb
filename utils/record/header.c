#include "utils/record/header.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/timex.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "arch/clock.h"
#include "utils/base/cores.h"
#include "utils/base/file.h"
#include "utils/format/additions.h"
#include "utils/format/layout.h"
#include "utils/format/log_file.h"
#include "utils/record/procfs.h"
#include "version.h"

#define KERNEL_CLOCKS "/sys/devices/system/clocksource/clocksource0/available_clocksource"
#define SAMPLE_TRIES 5

uint64_t header_read_clock(clockid_t id)
{
	struct timespec now;

	clock_gettime(id, &now);
	return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

/* The kernel withdraws the counter from this list if it differs between CPUs, or drifts. */
static bool kernel_trusts_counter(void)
{
	char list[256] = "", *rest = list;

	file_read_start(KERNEL_CLOCKS, list, sizeof(list) - 1);
	for (const char *name; (name = strsep(&rest, " \n"));)
		if (strcmp(name, ARCH_CLOCK_SOURCE) == 0)
			return true;
	return false;
}

uint64_t header_read_ticks(const struct header *header)
{
	return header->source == CLOCK_SOURCE_COUNTER ? arch_ticks()
						      : header_read_clock(CLOCK_MONOTONIC);
}

/* Takes the tightest of a few pairs, in case the thread is interrupted in one. */
struct clock_sample header_sample_clock(const struct header *header)
{
	struct clock_sample best = { .monotonic = header_read_clock(CLOCK_MONOTONIC) };
	uint64_t tightest = UINT64_MAX;

	best.ticks = best.monotonic;
	for (int i = 0; header->source == CLOCK_SOURCE_COUNTER && i < SAMPLE_TRIES; i++) {
		uint64_t before = arch_ticks();
		uint64_t monotonic = header_read_clock(CLOCK_MONOTONIC);
		uint64_t width = arch_ticks() - before;

		if (width < tightest) {
			tightest = width;
			best = (struct clock_sample){ before + width / 2, monotonic };
		}
	}
	return best;
}

/* How far the wall clock is ahead of the monotonic one. */
static uint64_t wall_clock_lead(void)
{
	uint64_t lead = 0, tightest = UINT64_MAX;

	for (int i = 0; i < SAMPLE_TRIES; i++) {
		uint64_t before = header_read_clock(CLOCK_MONOTONIC);
		uint64_t realtime = header_read_clock(CLOCK_REALTIME);
		uint64_t width = header_read_clock(CLOCK_MONOTONIC) - before;

		if (width < tightest) {
			tightest = width;
			lead = realtime - (before + width / 2);
		}
	}
	return lead;
}

/*
 * The most that the host's time service allows for, in nanoseconds, or 0 if that is not known. The
 * system call can also set the clock, so a seccomp filter may well kill for it.
 */
static uint64_t wall_clock_error(void)
{
	struct ntptimeval time;
	int state = prctl(PR_GET_SECCOMP) > 0 ? -1 : ntp_gettime(&time);

	return state < 0 || state == TIME_ERROR ? 0 : ((uint64_t)time.maxerror + 1) * 1000;
}

void header_start_clock(struct header *header, enum record_clock wanted)
{
	bool counter = wanted == RECORD_CLOCK_AUTO || wanted == RECORD_CLOCK_SAMPLED
			       ? arch_ticks_are_steady() && kernel_trusts_counter()
			       : wanted == RECORD_CLOCK_COUNTER;

	*header = (struct header){
		.fd = -1,
		.source = counter ? CLOCK_SOURCE_COUNTER : CLOCK_SOURCE_MONOTONIC,
	};
	header->first = header->latest = header_sample_clock(header);
}

void header_append(struct header *header, const struct log_record *record)
{
	if (!header->error && !log_file_append(header->fd, record))
		header->error = errno;
}

void header_add_gap(struct header *header, int pid, const char *reason)
{
	struct log_record record = { .type = LOG_GAP };

	record.numbers[GAP_PID] = (uint64_t)pid;
	record.strings[GAP_REASON] = log_text(reason);
	header_append(header, &record);
}

void header_add_seal(struct header *header, const char *run_folder, uint32_t process)
{
	AUTO(log_file_close) struct log_file file = { 0 };
	struct log_record record;

	log_file_open_process(&file, run_folder, process);
	while (log_file_next(&file, &record))
		;
	record = (struct log_record){ .type = LOG_SEAL };
	record.numbers[SEAL_PROCESS] = process;
	record.numbers[SEAL_SIZE] = file.offset;
	if (file.offset)
		header_append(header, &record);
}

void header_update_clock(struct header *header, bool always)
{
	uint64_t start = header->first.monotonic;
	struct log_record record = { .type = LOG_CLOCK };

	if (!always &&
	    header_read_clock(CLOCK_MONOTONIC) - start < 2 * (header->latest.monotonic - start))
		return;
	header->latest = header_sample_clock(header);
	record.numbers[CLOCK_AT_TICKS] = header->latest.ticks;
	record.numbers[CLOCK_AT_MONOTONIC] = header->latest.monotonic;
	header_append(header, &record);
}

double header_rate(const struct header *header)
{
	return (double)(header->latest.ticks - header->first.ticks) /
	       (double)(header->latest.monotonic - header->first.monotonic + 1);
}

uint64_t header_ticks_at_least(const struct header *header, uint64_t nanoseconds)
{
	double rate = header_rate(header);
	double ticks = 0.98 * rate * (double)nanoseconds - rate;

	return ticks <= 0 ? 0 : ticks >= 0x1p63 ? INT64_MAX : (uint64_t)ticks;
}

/* Puts the words in `text`, each with its terminator, and returns them as one string. */
static struct log_string pack_words(const string_array *words, byte_array *text)
{
	array_for_each(word, words)
		array_append(text, *word, strlen(*word) + 1);
	return (struct log_string){ (const char *)text->items, text->count };
}

bool header_create(struct header *header, const struct datadir *datadir,
		   const struct record_options *options, const struct command *command,
		   const char *project, struct error *error)
{
	AUTO_FREE char *path = memory_format("%s/" LAYOUT_HEADER, datadir->path);
	AUTO_FREE char *cwd = procfs_working_folder((pid_t)options->pid);
	AUTO_FREE byte_array command_text = { 0 };
	AUTO_FREE byte_array options_text = { 0 };
	struct log_record record = { .type = LOG_TRACE };
	struct utsname host = { 0 };

	uname(&host);

	AUTO_FREE char *system =
		memory_format("%s %s %s", host.sysname, host.release, host.machine);

	record.numbers[TRACE_FORMAT] = FORMAT_VERSION;
	record.numbers[TRACE_CLOCK] = header->source;
	record.numbers[TRACE_TICKS] = header->first.ticks;
	record.numbers[TRACE_MONOTONIC] = header->first.monotonic;
	record.numbers[TRACE_REALTIME] = header->first.monotonic + wall_clock_lead();
	record.numbers[TRACE_CLOCK_ERROR] = wall_clock_error();
	record.numbers[TRACE_THRESHOLD] = options->threshold;
	record.numbers[TRACE_IN_PROCESS] = options->in_process || options->pid;
	record.numbers[TRACE_ATTACHED] = options->pid != 0;
	record.numbers[TRACE_HAS_VALUES] = record_has_values(options);
	record.numbers[TRACE_CORES] = options->waits ? cores_available() : 0;
	record.numbers[TRACE_CORRECTS_NAMES] = true;
	record.numbers[TRACE_ADDITIONS] = ADDITIONS_ALL;
	record.strings[TRACE_VERSION] = log_text(XTRACE_VERSION);
	record.strings[TRACE_RUN] = log_text(path_base(datadir->run));
	record.strings[TRACE_COMMAND] = pack_words(&command->words, &command_text);
	record.strings[TRACE_OPTIONS] = pack_words(&options->as_given, &options_text);
	record.strings[TRACE_CWD] = log_text(cwd);
	record.strings[TRACE_PROJECT] = log_text(project);
	record.strings[TRACE_HOST] = log_text(host.nodename);
	record.strings[TRACE_SYSTEM] = log_text(system);

	header->fd = file_open(path, O_WRONLY | O_CREAT | O_EXCL);

	/* Some file systems have no locks. Only xtrace.record() needs this one, to wait on it. */
	if (header->fd < 0 || (flock(header->fd, LOCK_EX) != 0 && options->in_process))
		header->error = errno;
	header_append(header, &record);
	header_update_clock(header, true);
	if (options->call_sites)
		header_append(header, &(struct log_record){ .type = LOG_HAS_SITES });
	if (options->memory_step)
		header_append(header, &(struct log_record){ LOG_HEAP,
							    .numbers = { options->memory_step } });
	array_for_each(pattern, &options->harness)
		header_append(header, &(struct log_record){ LOG_HARNESS,
							    .strings = { log_text(*pattern) } });
	if (header->error)
		error_set(error, "cannot %s %s: %s",
			  header->error == ENOLCK || header->error == ENOSYS ? "lock" : "write",
			  path, strerror(header->error));
	return !header->error;
}
