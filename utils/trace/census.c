#include "utils/trace/census.h"

#include <fcntl.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/control.h"
#include "utils/format/layout.h"
#include "utils/trace/tasks.h"

void census_add_seal(struct census *census, const struct log_record *record)
{
	*array_add(&census->seals) =
		(struct census_seal){ record->numbers[SEAL_PROCESS], record->numbers[SEAL_SIZE] };
}

static int compare_seals(const void *left, const void *right)
{
	return ORDER(((const struct census_seal *)left)->process,
		     ((const struct census_seal *)right)->process);
}

static bool read_control(const struct trace *trace, struct control *control)
{
	char *path = memory_format("%s/" LAYOUT_CONTROL, trace->run_folder);
	int fd = file_open(path, O_RDONLY);
	bool read = fd >= 0 && file_read_at(fd, control, CONTROL_STORED_SIZE, 0);

	if (fd >= 0)
		close(fd);
	free(path);
	return read && control->magic == CONTROL_MAGIC;
}

void census_begin(struct census *census, struct trace *trace)
{
	struct control control;

	array_sort(&census->seals, compare_seals);
	if (!read_control(trace, &control)) {
		trace_add_gap(trace, 0, "the control file is damaged or missing");
		return;
	}
	if (control.unlogged_gaps)
		trace_add_gap(trace, control.unlogged_pid,
			      "a process could not write its log, so calls are left out (%s)",
			      strerror(control.unlogged_errno));
	if (control.ever_paused & PAUSE_ASKED)
		trace_add_requested_gap(trace, "the recording was paused for some of the run");
	if (control.ever_paused & PAUSE_SIZE)
		trace_add_requested_gap(trace, "the recording stopped at --max-size");
	if (control.ever_paused & PAUSE_DISK)
		trace_add_gap(trace, 0, "the recording stopped as the disk was nearly full");
	census->processes = control.processes;
	census->tasks = control.tasks;
	census->gaps = control.gaps;
}

uint64_t census_sealed_size(const struct census *census, uint32_t process)
{
	size_t found;
	const struct census_seal *seal = array_range(&census->seals, process, &found);

	return seal ? seal->size : 0;
}

void census_compare(const struct census *census, struct trace *trace)
{
	/* Where the recorder saw the end, it counted the rings that were not blank. */
	uint64_t tasks = trace->tasks.count +
			 (trace->has_end || census->has_killed_process ? census->blank_rings : 0);

	/* A failure that has been told of leaves numbers unused too. */
	if (!trace_is_complete(trace))
		return;
	if (!census->processes)
		trace_add_gap(trace, 0, "no process is known to have loaded xtrace's runtime");
	/* A process may be killed between taking a number and making its file. The recorder knew.
	 */
	bool is_sealed = trace->has_end && census->seals.count;
	bool has_all = !trace->is_cut && !trace->is_snapshot;

	if (is_sealed ? census->logs < census->seals.count
		      : has_all && census->logs < census->processes)
		trace_add_gap(trace, 0, "a process's log is missing");
	else if (has_all && census->logged_gaps < census->gaps)
		trace_add_gap(trace, 0, "something was left out, and the record of what is lost");
	if (has_all && !is_sealed && tasks < census->tasks)
		tasks_note_missing(trace, census->tasks - tasks);
}

void census_free(struct census *census)
{
	free(census->seals.items);
}
