#include "utils/record/space.h"

#include <dirent.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "utils/base/file.h"
#include "utils/format/layout.h"
#include "utils/record/cut.h"

#define MAX_RESERVE ((uint64_t)256 << 20)

/* Measuring the logs may take one part in this many of the recorder's time. */
#define MEASURING_SHARE 100

static uint64_t free_space(const char *directory)
{
	struct statvfs disk;

	return statvfs(directory, &disk) == 0 && disk.f_blocks
		       ? (uint64_t)disk.f_bavail * disk.f_frsize
		       : UINT64_MAX;
}

uint64_t space_reserve(const char *directory)
{
	return MIN(free_space(directory) / 4, MAX_RESERVE);
}

static uint64_t measure_logs(const char *run_folder)
{
	DIR *stream = opendir(run_folder);
	struct stat status;
	uint64_t size = 0;

	for (struct dirent *entry; stream && (entry = readdir(stream));)
		if (path_number(entry->d_name, LAYOUT_LOG) &&
		    fstatat(dirfd(stream), entry->d_name, &status, 0) == 0)
			size += (uint64_t)status.st_size;
	if (stream)
		closedir(stream);
	return size;
}

static uint64_t less(uint64_t amount, uint64_t taken)
{
	return amount > taken ? amount - taken : 0;
}

/*
 * The newer half of the events is copied to a new file when there are two thirds of the limit, so
 * that the two files together stay within it.
 */
static void keep_last(struct space *space)
{
	struct drain *drain = space->drain;

	drain->short_turns_from = space->options->keep_last / 3 * 2;
	if (drain->size + less(space->logs_size, space->logs_size_at_cut) < drain->short_turns_from)
		return;
	if (!space->has_cut)
		header_append(space->header, &(struct log_record){ .type = LOG_CUT });
	space->has_cut = true;
	cut_events(drain, space->datadir, MIN(drain->size / 2, space->options->keep_last / 3));
	space->logs_size = space->logs_size_at_cut = measure_logs(space->datadir->run);
}

void space_keep(struct space *space, struct clock_sample now)
{
	const struct record_options *options = space->options;
	struct drain *drain = space->drain;

	if (drain->is_full || drain->error) {
		bool by_size = options->max_size &&
			       drain->limit == less(options->max_size, space->logs_size);

		if (drain->is_full && !(space->control->paused & (PAUSE_SIZE | PAUSE_DISK)))
			control_pause(space->control, by_size ? PAUSE_SIZE : PAUSE_DISK, now.ticks);
		return;
	}
	if (space->control->size_limit && now.monotonic >= space->next_measure) {
		space->logs_size = measure_logs(space->datadir->run);
		space->next_measure =
			now.monotonic +
			MEASURING_SHARE *
				(header_sample_clock(space->header).monotonic - now.monotonic);
	}
	if (options->keep_last)
		keep_last(space);

	uint64_t spare = less(free_space(space->datadir->path), space->control->disk_reserve);

	drain->limit = spare < UINT64_MAX / 2 ? drain->size + spare : UINT64_MAX;
	if (options->max_size)
		drain->limit = MIN(drain->limit, less(options->max_size, space->logs_size));
}
