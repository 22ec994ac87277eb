#include "utils/record/calibration.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/checksum.h"
#include "utils/format/log_file.h"
#include "utils/format/prefix.h"
#include "utils/record/costs.h"

/*
 * Timing the weights takes about 0.3 s. With fewer events than these, the whole cost is some
 * milliseconds, and typical weights will do. Looking for cached ones is quick, but not free.
 */
#define EVENTS_TO_TIME 1000000
#define EVENTS_TO_LOOK 20000

/* A filter hides how many calls there were, so reckon with an event in so many nanoseconds. */
#define HIDDEN_EVENT_TIME 1000

/* As in python3.14t. An application that embeds Python would not run the script, but itself. */
static bool is_plain_python(const char *path)
{
	const char *rest = path_base(path);

	if (*path != '/' || !text_starts_with(rest, "python"))
		return false;
	rest += strlen("python");
	rest += strspn(rest, "0123456789.");
	return !rest[strspn(rest, "dmtu")];
}

/* Conda leaves its files writable by their group, which users may share but root must not. */
static bool is_open_to_others(const struct stat *status)
{
	return status->st_mode & (geteuid() || !status->st_gid ? S_IWOTH : S_IWOTH | S_IWGRP);
}

/* The program may have run it as another user, who must not get to run code as this one. */
static bool is_trusted(const char *executable)
{
	AUTO_FREE char *path = memory_string(executable);
	struct stat status;
	bool trusted = true;

	for (char *end = strchr(path, '\0'); trusted && end > path; end = strrchr(path, '/')) {
		*end = '\0';
		trusted = lstat(path, &status) == 0 &&
			  (!status.st_uid || status.st_uid == geteuid()) &&
			  (!is_open_to_others(&status) ||
			   (S_ISDIR(status.st_mode) && status.st_mode & S_ISVTX));
	}
	return trusted;
}

/* One that the program has written itself must not get to run outside the program's sandbox. */
static bool is_older(const char *executable, const struct header *header)
{
	uint64_t elapsed = header_read_clock(CLOCK_MONOTONIC) - header->first.monotonic;
	uint64_t start = header_read_clock(CLOCK_REALTIME) - elapsed;
	struct stat status;

	return stat(executable, &status) == 0 &&
	       (uint64_t)status.st_ctim.tv_sec * 1000000000 + (uint64_t)status.st_ctim.tv_nsec <
		       start;
}

/* The executable of a process that ran Python and was not forked, malloc'd; or NULL. */
static char *read_process(const char *run_folder, uint32_t process, uint64_t *forked_from)
{
	const char *executable = "";
	struct log_record record;
	AUTO(log_file_close) struct log_file file = { 0 };

	log_file_open_process(&file, run_folder, process);
	while (!*forked_from && log_file_next(&file, &record)) {
		if (record.type == LOG_PROCESS) {
			executable = record.strings[PROCESS_EXECUTABLE].text;
			*forked_from = record.numbers[PROCESS_FORKED_FROM];
		} else if (record.type == LOG_PYTHON) {
			return memory_string(executable);
		}
	}
	return NULL;
}

/* That of the process which, with its forks, made the most events. Malloc'd, or NULL. */
static char *find_python(const struct drain *drain)
{
	size_t count = drain->process_events.count;
	AUTO_FREE uint64_t *inherited = memory_zeroed(count, sizeof(*inherited));
	uint64_t most = 0;
	char *busiest = NULL;

	while (count--) {
		uint64_t events = drain->process_events.items[count] + inherited[count], parent = 0;
		AUTO_FREE char *python =
			events ? read_process(drain->run_folder, (uint32_t)count, &parent) : NULL;

		if (parent && parent < count)
			inherited[parent] += events;
		if (python && events > most) {
			memory_replace(&busiest, memory_string(python));
			most = events;
		}
	}
	return busiest;
}

static uint64_t add_text(uint64_t key, const char *text)
{
	return checksum_bytes(key, text, strlen(text) + 1);
}

static uint64_t add_file(uint64_t key, const char *path)
{
	struct stat status = { 0 };

	stat(path, &status);
	return checksum(add_text(key, path),
			(const uint64_t[]){ (uint64_t)status.st_size,
					    (uint64_t)status.st_mtim.tv_sec,
					    (uint64_t)status.st_mtim.tv_nsec },
			3);
}

/* Machines may share a home directory. */
static uint64_t add_machine(uint64_t key)
{
	FILE *file = fopen("/proc/cpuinfo", "re");
	struct utsname host = { 0 };
	char line[256] = "";

	while (file && strncmp(line, "model name", strlen("model name")) != 0 &&
	       fgets(line, sizeof(line), file))
		;
	if (file)
		fclose(file);
	uname(&host);
	return add_text(add_text(key, line), host.release);
}

static char *find_cached(const char *python, const struct record_options *options,
			 const struct install *install, const struct header *header)
{
	const uint64_t settings[] = {
		(uint64_t)options->hook,       options->no_libcall, options->waits,
		(uint64_t)options->clock,      header->source,	    record_has_filters(options),
		options->with_lines.count > 0, options->call_sites
	};
	uint64_t key = checksum(0, settings, COUNT_OF(settings));

	key = add_machine(add_file(add_file(key, python), install->runtime));
	return install->cache
		       ? memory_format("%s/%016llx.costs", install->cache, (unsigned long long)key)
		       : NULL;
}

static bool load(const char *path, struct log_record *costs)
{
	struct log_record record;
	AUTO(log_file_close) struct log_file file = { 0 };
	bool found = log_file_open(&file, path) && log_file_next(&file, &record) &&
		     record.type == LOG_WEIGHTS;

	if (found)
		memcpy(costs->numbers, record.numbers, sizeof(record.numbers));
	return found;
}

static void save(const char *path, const struct log_record *costs)
{
	AUTO_FREE void *bytes = memory_zeroed(log_size(costs), 1);

	log_encode(costs, bytes);
	file_replace(path, bytes, log_size(costs));
}

static uint64_t events_at_stake(const struct record_options *options, const struct drain *drain,
				const struct header *header)
{
	uint64_t events = options->waits ? EVENTS_TO_TIME : 0;

	if (record_has_filters(options))
		events += (header->latest.monotonic - header->first.monotonic) / HIDDEN_EVENT_TIME;
	array_for_each(count, &drain->process_events)
		events += *count;
	return events;
}

void calibration_store(const struct record_options *options, const struct install *install,
		       const struct drain *drain, struct header *header)
{
	uint64_t events = events_at_stake(options, drain, header);
	AUTO_FREE char *python = events >= EVENTS_TO_LOOK ? find_python(drain) : NULL;

	if (!python || !is_plain_python(python) || !is_trusted(python) || !is_older(python, header))
		return;

	AUTO_FREE char *cached = find_cached(python, options, install, header);
	struct log_record weights = costs_typical();

	if (!cached || !load(cached, &weights)) {
		/* What a line costs differs too much between releases for typical weights. */
		if ((events < EVENTS_TO_TIME && !options->with_lines.count) ||
		    !costs_time_python(python, options, header, &weights))
			return;
		if (cached)
			save(cached, &weights);
	}
	header_append(header, &weights);
}
