#include "utils/record/cut.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/base/map.h"
#include "utils/format/layout.h"
#include "utils/format/log_file.h"
#include "utils/record/copy.h"
#include "utils/record/procfs.h"

struct survey {
	uint64_t start;		/* of the first chunk to keep */
	uint64_t dropped_until; /* ticks */
	uint32_t dropped_threads;
	uint32_t process_count;
	bool *is_needed; /* by process number */
	bool *is_gone;	 /* likewise */
};

static void need(struct survey *survey, uint64_t process)
{
	if (process <= survey->process_count)
		survey->is_needed[process] = true;
}

/* The chunk that holds the byte at `from` is kept. */
static void survey_chunks(struct survey *survey, const struct drain *drain, uint64_t from)
{
	struct chunk_header header;

	for (uint64_t at = 0; at < drain->size && chunk_read_header(drain->fd, at, &header);) {
		at += sizeof(header) + header.payload_size;
		if (at > from) {
			need(survey, header.thread.process);
		} else {
			survey->start = at;
			survey->dropped_until = MAX(survey->dropped_until, header.last_ticks);
			survey->dropped_threads += header.flags & CHUNK_LAST;
		}
	}
}

/* What is known of the living processes, and of the later ones whose logs were read first. */
struct population {
	struct procfs_listing listing;
	MAP(uint64_t) births; /* by namespace and pid, of the latest to have had them */
};

/*
 * Whether a later process has had the same pid in the same namespace, so that this one must be
 * gone. /proc cannot tell: a new namespace may get the old one's inode, and it has a process 1 too.
 */
static bool is_pid_reused(struct population *population, const struct log_record *record)
{
	const uint64_t key[] = { record->numbers[PROCESS_NAMESPACE], record->numbers[PROCESS_PID] };
	const uint64_t *latest = map_find(&population->births, key, sizeof(key));

	if (!latest)
		*map_at(&population->births, key, sizeof(key)) = record->numbers[PROCESS_BIRTH];
	return latest && *latest != record->numbers[PROCESS_BIRTH];
}

/* A process that had no /proc cannot be looked for, as its pid may be another namespace's. */
static bool is_gone(struct population *population, const char *run_folder, uint32_t process)
{
	AUTO(log_file_close) struct log_file file = { 0 };
	struct log_record record;

	if (!log_file_open_process(&file, run_folder, process) || !log_file_next(&file, &record))
		return false;
	if (record.numbers[PROCESS_NAMESPACE])
		return is_pid_reused(population, &record) ||
		       procfs_is_gone(&population->listing, record.numbers[PROCESS_NAMESPACE],
				      (pid_t)record.numbers[PROCESS_PID]);
	while (log_file_next(&file, &record))
		if (record.type == LOG_EXIT && !record.numbers[EXIT_RUNS_ON])
			return true;
	return false;
}

/* Call before looking for rings: only a process that is gone by then can have no more of them. */
static void survey_processes(struct survey *survey, const char *run_folder)
{
	AUTO_FREE number_array numbers = file_list_numbered(run_folder, LAYOUT_LOG);
	struct population population = { 0 };

	for (size_t i = numbers.count; i--;) {
		uint32_t number = numbers.items[i];

		if (number <= survey->process_count)
			survey->is_gone[number] = is_gone(&population, run_folder, number);
	}
	procfs_listing_free(&population.listing);
	map_free(&population.births);
}

/* A forked process uses the names that its parent logged, so children are judged first. */
static void delete_logs(struct survey *survey, const char *run_folder)
{
	AUTO_FREE number_array numbers = file_list_numbered(run_folder, LAYOUT_LOG);
	struct log_record record;
	struct log_file file;

	for (size_t i = numbers.count; i--;) {
		uint32_t number = numbers.items[i];
		AUTO_FREE char *path = memory_format("%s/%u" LAYOUT_LOG, run_folder, number);
		bool has_begun = log_file_open(&file, path) && log_file_next(&file, &record);

		if (has_begun && (number > survey->process_count || survey->is_needed[number] ||
				  !survey->is_gone[number]))
			need(survey, record.numbers[PROCESS_FORKED_FROM]);
		else if (has_begun)
			unlink(path);
		log_file_close(&file);
	}
}

static bool replace_events(struct drain *drain, const struct datadir *datadir, uint64_t start)
{
	AUTO_FREE char *new_path = memory_format("%s/" LAYOUT_NEW_EVENTS, datadir->run);
	AUTO_FREE char *path = memory_format("%s/" LAYOUT_EVENTS, datadir->path);
	int fd = file_open(new_path, O_RDWR | O_CREAT | O_TRUNC);

	if (fd < 0 || !copy_bytes(drain->fd, start, drain->size, fd) ||
	    rename(new_path, path) != 0) {
		drain->write_error = errno;
		unlink(new_path);
		file_close_at(&fd);
		return false;
	}
	close(drain->fd);
	drain->fd = fd;
	drain->size -= start;
	return true;
}

uint64_t cut_events(struct drain *drain, const struct datadir *datadir, uint64_t kept)
{
	struct survey survey = { .process_count = drain->control->processes };
	uint64_t from = drain->size - kept;

	survey.is_gone = memory_zeroed((size_t)survey.process_count + 1, sizeof(bool));
	survey_processes(&survey, datadir->run);
	drain_find_threads(drain);
	drain_restate_stacks(drain);
	survey.is_needed = memory_zeroed((size_t)survey.process_count + 1, sizeof(bool));
	array_for_each(thread, &drain->threads)
		if (thread->ring.header)
			need(&survey, thread->ring.header->thread.process);
	survey_chunks(&survey, drain, from);
	if (!drain->write_error && replace_events(drain, datadir, survey.start)) {
		drain->threads_opened -= survey.dropped_threads;
		delete_logs(&survey, datadir->run);
	}
	free(survey.is_needed);
	free(survey.is_gone);
	return survey.dropped_until;
}
