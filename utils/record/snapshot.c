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

static int write_header(const struct snapshot_source *source, const char *path, const char *cause,
			uint32_t processes)
{
	const struct datadir *datadir = source->datadir;
	struct header header = *source->header;

	header.fd = copy_file(datadir->path, path, LAYOUT_HEADER);
	if (header.fd < 0)
		return errno;
	header_append(&header,
		      &(struct log_record){ LOG_SNAPSHOT, .strings = { log_text(cause) } });
	header_update_clock(&header, true);
	naming_store(source->naming, datadir->run, processes, &header);
	if (!stack_sampler_copy(source->stack_sampler, path, &header))
		header.error = errno;
	close(header.fd);
	return header.error;
}

/* Events first, since names are logged before they are used. The header makes it a trace. */
int snapshot_write(const struct snapshot_source *source, const char *path, const char *cause)
{
	const struct datadir *datadir = source->datadir;
	struct drain *drain = source->drain;

	sampler_log(source->sampler, true);
	drain_retry(drain);
	drain_pass(drain, DRAIN_EVERYTHING);
	switching_flush(source->switching);
	if (drain->write_error)
		return drain->write_error;
	if (!space_has_room(drain, path,
			    drain->size + source->header->switches_size +
				    stack_sampler_size(source->stack_sampler)))
		return ENOSPC;

	AUTO_FREE char *run = memory_format("%s/%s", path, path_base(datadir->run));
	uint32_t processes = drain->control->processes;
	AUTO_CLOSE int events = copy_file(datadir->path, path, LAYOUT_EVENTS);

	if (events < 0 || !drain_end_copy(drain, events) ||
	    !copy_run_folder(datadir->run, run, processes))
		return errno ? errno : EIO;
	return write_header(source, path, cause, processes);
}

static void take(struct snapshot_source *source, const struct record_options *options,
		 const char *cause)
{
	AUTO_FREE char *path = datadir_make_sibling(source->datadir->path);
	int failure = path ? snapshot_write(source, path, cause) : errno;
	struct log_record record = { .type = LOG_COPIED };

	record.strings[SNAPSHOT_CAUSE] = log_text(cause);
	record.strings[SNAPSHOT_PATH] = log_text(path);
	if (!failure)
		header_append(source->header, &record);
	else if (path)
		datadir_remove(path);
	if (failure)
		source->tally.error = failure;
	source->tally.taken += !failure;
	source->tally.failed += failure != 0;
	if (!failure && options->on_snapshot)
		options->on_snapshot(path, cause);
}

void snapshot_take_if_due(struct snapshot_source *source, const struct record_options *options)
{
	struct triggers *triggers = source->drain->triggers;
	struct snapshot_tally *tally = &source->tally;

	if (!triggers || !triggers->cause)
		return;
	if (tally->taken + tally->failed < record_max_snapshots(options))
		take(source, options, triggers->cause);
	else
		tally->missed++;

	/* The copy also has any cause that was found while it was made. */
	memory_replace(&triggers->cause, NULL);
}

bool snapshot_check_place(const struct datadir *datadir, struct error *error)
{
	AUTO_FREE char *parent = memory_format("%s/..", datadir->path);

	return access(parent, W_OK) == 0 ||
	       error_set(error,
			 "--snapshot-on puts its copies beside %s, and cannot write there: %s; "
			 "give -d a directory inside one that you can write to",
			 datadir->path, strerror(errno));
}
