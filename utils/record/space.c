#include "utils/record/space.h"

#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "utils/base/file.h"
#include "utils/format/heap.h"
#include "utils/format/layout.h"
#include "utils/record/cut.h"

#define MAX_RESERVE ((uint64_t)256 << 20)

/* Measuring the logs may take one part in this many of the recorder's time. */
#define MEASURING_SHARE 100

/* In nanoseconds. Other programs use the disk too. */
#define LOOK_INTERVAL 50000000
#define RETRY_INTERVAL 500000000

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
	AUTO_FREE number_array numbers = file_list_numbered(run_folder, LAYOUT_LOG);
	struct stat status;
	uint64_t size = 0;

	array_for_each(number, &numbers) {
		AUTO_FREE char *path = memory_format("%s/%u" LAYOUT_LOG, run_folder, *number);

		if (stat(path, &status) == 0)
			size += (uint64_t)status.st_size;
	}
	return size;
}

static uint64_t less(uint64_t amount, uint64_t taken)
{
	return amount > taken ? amount - taken : 0;
}

bool space_has_room(const struct drain *drain, const char *directory, uint64_t size)
{
	struct stat events, other;
	bool is_shared = fstat(drain->fd, &events) == 0 && stat(directory, &other) == 0 &&
			 events.st_dev == other.st_dev;

	return size <= less(free_space(directory), is_shared ? drain->control->disk_reserve : 0);
}

static uint64_t size_beside_events(const struct space *space)
{
	return space->header->switches_size + stack_sampler_size(space->stack_sampler);
}

static uint64_t stored_size(const struct space *space)
{
	return space->drain->size + size_beside_events(space);
}

/*
 * Recording stops at the reserve. What the rings hold by then is still stored, which frees more
 * than it takes, and may use half of the reserve. An idle recording outlasts a shortage.
 */
static void look_at_disk(struct space *space, struct clock_sample now)
{
	struct drain *drain = space->drain;
	uint64_t available = free_space(space->datadir->path);

	space->spare = less(available, space->control->disk_reserve);
	if (!space->spare && (stored_size(space) > space->size_at_look || drain->write_error))
		control_pause(space->control, PAUSE_DISK, now.ticks);
	drain->room = less(available, space->control->disk_reserve / 2);
	space->size_at_look = stored_size(space);
	space->next_look = now.monotonic + LOOK_INTERVAL;
}

/* A quiet thread's allocation may outlive its free, which a busy thread made. */
static void note_dropped_frees(struct space *space, uint64_t until)
{
	struct log_record record = { .type = LOG_HEAP };

	if (!space->options->memory_step || until < space->whole_from)
		return;
	record.numbers[HEAP_STEP] = space->options->memory_step;
	record.numbers[HEAP_WHOLE_FROM] = space->whole_from = until + 1;
	header_append(space->header, &record);
}

/*
 * The newer half of the events is copied to a new file when there are two thirds of the limit, so
 * that the two files together stay within it. If the disk has no room for the copy, the events
 * stay, and the recording soon stops.
 */
static void keep_last(struct space *space, struct clock_sample now)
{
	struct drain *drain = space->drain;
	uint64_t all = space->options->keep_last;
	uint64_t limit = all - (space->stack_sampler ? all / STACK_SAMPLER_SHARE : 0);
	uint64_t kept = MIN(drain->size / 2, limit / 3);

	drain->short_turns_from = limit / 3 * 2;
	if (drain->size <= limit / 3)
		space->half_at = now.ticks;
	if (drain->size + less(space->logs_size, space->logs_size_at_cut) <
		    drain->short_turns_from ||
	    kept > drain->room)
		return;
	space->before_cut(space->context, space->half_at);
	space->half_at = now.ticks;
	if (!space->has_cut)
		header_append(space->header, &(struct log_record){ .type = LOG_CUT });
	space->has_cut = true;
	note_dropped_frees(space, cut_events(drain, space->datadir, kept));
	space->size_at_look = stored_size(space);
	space->next_look = 0;
	space->logs_size = space->logs_size_at_cut = measure_logs(space->datadir->run);
}

static void keep_max_size(struct space *space, struct clock_sample now)
{
	struct drain *drain = space->drain;

	drain->limit = less(space->options->max_size, space->logs_size + size_beside_events(space));
	/* Processes that make no call still write logs. */
	drain->is_full |= stored_size(space) + space->logs_size > space->options->max_size;
	if (drain->is_full)
		control_pause(space->control, PAUSE_SIZE, now.ticks);
}

void space_keep(struct space *space, struct clock_sample now)
{
	struct drain *drain = space->drain;

	if (!space->next_measure)
		space->next_look = space->next_retry = 0;
	if (drain->is_full && !drain->write_error && space->control->paused & PAUSE_SIZE)
		return;
	if (now.monotonic >= space->next_measure) {
		if (space->control->size_limit)
			space->logs_size = measure_logs(space->datadir->run);
		space->next_measure =
			now.monotonic +
			MEASURING_SHARE *
				(header_sample_clock(space->header).monotonic - now.monotonic);
	}
	if (now.monotonic >= space->next_look ||
	    less(stored_size(space), space->size_at_look) > space->spare / 2)
		look_at_disk(space, now);
	if (drain->write_error && now.monotonic >= space->next_retry) {
		space->next_retry = now.monotonic + RETRY_INTERVAL;
		drain_retry(drain);
	}
	if (space->options->keep_last && !drain->write_error && !drain->is_full)
		keep_last(space, now);
	if (space->options->max_size)
		keep_max_size(space, now);
}
