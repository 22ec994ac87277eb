#include "utils/record/remote.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/layout.h"
#include "utils/format/log_file.h"
#include "utils/format/ring_reader.h"
#include "utils/record/header.h"

#define POLL_MICROSECONDS 5000

/* A recorder that is stopped holds up xtrace ctl start for ten seconds at most. */
#define SLEEPER_POLLS 2000

/* A daemon records on after the recorder has ended, and any program after it has been killed. */
static bool has_living_thread(const char *directory, const char *run)
{
	AUTO_FREE char *folder = memory_format("%s/%s", directory, run);
	AUTO_FREE number_array rings = file_list_numbered(folder, LAYOUT_RING);

	for (size_t i = rings.count; i--;) {
		AUTO(ring_reader_close) struct ring_reader ring = { 0 };

		if (ring_reader_open(&ring, folder, rings.items[i], false) &&
		    !ring_is_finished(ring.header))
			return true;
	}
	return false;
}

/* Malloc'd, or NULL. */
static char *find_control(const char *directory, const char *header_path, struct error *error)
{
	struct log_record record;
	AUTO(log_file_close) struct log_file file = { 0 };
	char *path = NULL;

	if (!log_file_open(&file, header_path))
		error_set(error,
			  errno == ENOENT ? "there is no recording in %s" : "cannot use %s: %s",
			  directory, strerror(errno));
	else if (!log_file_next(&file, &record) || record.type != LOG_TRACE ||
		 record.numbers[TRACE_FORMAT] != FORMAT_VERSION ||
		 strchr(record.strings[TRACE_RUN].text, '/'))
		error_set(error, "%s is damaged, or is not from this xtrace", header_path);
	else if (!file_is_locked(header_path) &&
		 !has_living_thread(directory, record.strings[TRACE_RUN].text))
		error_set(error, "the recording in %s has ended", directory);
	else
		path = memory_format("%s/%s/" LAYOUT_CONTROL, directory,
				     record.strings[TRACE_RUN].text);
	return path;
}

bool remote_open(struct remote *remote, const char *directory, struct error *error)
{
	*remote = (struct remote){ .header_path = memory_format("%s/" LAYOUT_HEADER, directory),
				   .fd = -1 };

	AUTO_FREE char *path = find_control(directory, remote->header_path, error);
	struct stat status;

	if (!path)
		return false;
	remote->fd = file_open(path, O_RDWR);
	if (remote->fd < 0 || fstat(remote->fd, &status) != 0)
		return error_set(error, "cannot use %s: %s", directory, strerror(errno));

	void *control = (size_t)status.st_size > offsetof(struct control, strings)
				? mmap(NULL, sizeof(struct control), PROT_READ | PROT_WRITE,
				       MAP_SHARED, remote->fd, 0)
				: MAP_FAILED;

	remote->control = control == MAP_FAILED ? NULL : control;
	if (!remote->control || remote->control->magic != CONTROL_MAGIC)
		return error_set(error, "the control file of %s is damaged", directory);

	/* One command at a time. */
	flock(remote->fd, LOCK_EX);
	return true;
}

void remote_close(struct remote *remote)
{
	if (remote->control)
		munmap(remote->control, sizeof(struct control));
	if (remote->fd >= 0)
		close(remote->fd);
	free(remote->header_path);
}

static void ring_doorbell(struct control *control)
{
	control->doorbell++;
	syscall(SYS_futex, &control->doorbell, FUTEX_WAKE, 1);
}

bool remote_start(struct remote *remote, struct error *error)
{
	if (remote->control->paused & (PAUSE_SIZE | PAUSE_DISK))
		return error_set(error, "the recording has stopped for good, as %s",
				 remote->control->paused & PAUSE_SIZE ? "it reached --max-size"
								      : "the disk was nearly full");
	if (!remote->control->paused)
		return true;
	control_resume(remote->control);
	remote->control->wants_sleepers = true;
	ring_doorbell(remote->control);
	for (int polls = 0; polls < SLEEPER_POLLS && remote->control->wants_sleepers &&
			    file_is_locked(remote->header_path);
	     polls++)
		usleep(POLL_MICROSECONDS);
	return true;
}

void remote_stop(struct remote *remote)
{
	struct header clock = { .source = remote->control->clock };

	control_pause(remote->control, PAUSE_ASKED, header_sample_clock(&clock).ticks);
}

/* False if the recorder has gone without answering. */
static bool wait_for_answer(const struct remote *remote)
{
	while (remote->control->wants_snapshot && file_is_locked(remote->header_path))
		usleep(POLL_MICROSECONDS);
	return !remote->control->wants_snapshot;
}

bool remote_snapshot(struct remote *remote, const char *path, struct error *error)
{
	struct control *control = remote->control;

	if (!file_is_locked(remote->header_path))
		return error_set(error, "the recorder has gone, so there can be no snapshot; read "
					"the data directory itself");
	/* An earlier command may have been interrupted while it waited. */
	wait_for_answer(remote);
	if (!realpath(path, control->snapshot_path))
		return error_set(error, "cannot use %s: %s", path, strerror(errno));
	control->wants_snapshot = true;
	ring_doorbell(control);
	if (!wait_for_answer(remote))
		return error_set(error,
				 "the recording ended first; its directory has the whole trace");
	return !control->snapshot_error || error_set(error, "cannot write a snapshot to %s: %s",
						     path, strerror(control->snapshot_error));
}
