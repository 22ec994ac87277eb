#include "utils/record/snapshot.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/layout.h"
#include "utils/format/log_file.h"
#include "utils/record/copy.h"
#include "utils/record/space.h"

/* Only its whole records, as its process may be in the middle of writing one. */
static bool copy_log(const char *from_folder, const char *to_folder, uint32_t process)
{
	AUTO_FREE char *path = memory_format("%s/%u" LAYOUT_LOG, to_folder, process);
	AUTO(log_file_close) struct log_file file = { 0 };
	struct log_record record;

	if (!log_file_open_process(&file, from_folder, process))
		return true;
	while (log_file_next(&file, &record))
		;
	memset((char *)file.data + file.offset, 0, file.size - file.offset);
	return file_create(path, file.data, file.size - file.size % LAYOUT_LOG_BLOCK);
}

static bool copy_run_folder(const char *from, const char *to, uint32_t processes)
{
	int control = mkdir(to, 0700) == 0 ? copy_file(from, to, LAYOUT_CONTROL) : -1;
	bool copied = control >= 0 && close(control) == 0;

	for (uint32_t process = 1; copied && process <= processes; process++)
		copied = copy_log(from, to, process);
	return copied;
}

static int write_header(const char *path, const struct datadir *datadir,
			const struct header *original, struct naming *naming, uint32_t processes)
{
	struct header header = *original;

	header.fd = copy_file(datadir->path, path, LAYOUT_HEADER);
	if (header.fd < 0)
		return errno;
	header_append(&header, &(struct log_record){ .type = LOG_SNAPSHOT });
	header_update_clock(&header, true);
	naming_store(naming, datadir->run, processes, &header);
	close(header.fd);
	return header.error;
}

/* Events first, since names are logged before they are used. The header makes it a trace. */
int snapshot_write(const char *path, const struct datadir *datadir, struct drain *drain,
		   struct switching *switching, const struct header *header, struct naming *naming)
{
	drain_retry(drain);
	drain_pass(drain, DRAIN_EVERYTHING);
	switching_flush(switching);
	if (drain->write_error)
		return drain->write_error;
	if (!space_has_room(drain, path, drain->size + header->switches_size))
		return ENOSPC;

	AUTO_FREE char *run = memory_format("%s/%s", path, path_base(datadir->run));
	uint32_t processes = drain->control->processes;
	AUTO_CLOSE int events = copy_file(datadir->path, path, LAYOUT_EVENTS);

	if (events < 0 || !drain_end_copy(drain, events) ||
	    !copy_run_folder(datadir->run, run, processes))
		return errno ? errno : EIO;
	return write_header(path, datadir, header, naming, processes);
}
