#include "utils/trace/completeness.h"

#include <fcntl.h>

#include "utils/base/file.h"
#include "utils/format/control.h"
#include "utils/format/layout.h"
#include "utils/format/search.h"
#include "utils/trace/threads.h"

void completeness_add_seal(struct completeness *completeness, const struct log_record *record)
{
	*array_add(&completeness->seals) =
		(struct completeness_seal){ record->numbers[SEAL_PROCESS],
					    record->numbers[SEAL_SIZE] };
}

static bool read_control(const struct trace *trace, struct control *control)
{
	AUTO_FREE char *path = memory_format("%s/" LAYOUT_CONTROL, trace->recording->run_folder);
	AUTO_CLOSE int fd = file_open(path, O_RDONLY);

	return fd >= 0 && file_read_at(fd, control, CONTROL_STORED_SIZE, 0) &&
	       control->magic == CONTROL_MAGIC;
}

void completeness_begin(struct completeness *completeness, struct trace *trace)
{
	struct control control;

	array_sort_by(&completeness->seals, process);
	if (!read_control(trace, &control)) {
		gaps_add(&trace->gaps, NULL, "the control file is damaged or missing");
		return;
	}
	if (control.unlogged_gaps) {
		AUTO_FREE char *reason = memory_format(
			"a process could not write its log, so calls are left out (%s)",
			strerror(control.unlogged_errno));

		gaps_put(&trace->gaps,
			 (struct gap){ .reason = reason, .process.id = control.unlogged_pid });
	}
	if (control.ever_paused & PAUSE_ASKED)
		gaps_add_requested(&trace->gaps, "the recording was paused for some of the run");
	if (control.ever_paused & PAUSE_SIZE)
		gaps_add_requested(&trace->gaps, "the recording stopped at --max-size");
	if (control.ever_paused & PAUSE_DISK)
		gaps_add(&trace->gaps, NULL, "the recording stopped as the disk was nearly full");
	completeness->processes = control.processes;
	completeness->threads = control.threads;
	completeness->gaps = control.gaps;
}

uint64_t completeness_sealed_size(const struct completeness *completeness, uint32_t process)
{
	size_t found;
	const struct completeness_seal *seal = search_key(&completeness->seals, process, &found);

	return seal ? seal->size : 0;
}

void completeness_compare(const struct completeness *completeness, struct trace *trace)
{
	/*
	 * A thread that is killed while it makes its ring leaves the ring blank, and has made no
	 * calls. That explains a blank ring if the recorder saw the run end, or if a process was
	 * killed.
	 */
	bool are_blanks_explained = trace->has_end || completeness->has_killed_process;
	uint64_t threads =
		trace->threads.count + (are_blanks_explained ? completeness->blank_rings : 0);

	uint64_t logged_gaps = completeness->logged_gaps;

	/* A failure that has a gap also upsets the counts below, unless it cost only samples. */
	array_for_each(gap, &trace->gaps) {
		if (!gap->requested && !gap->is_of_samples)
			return;
		logged_gaps += !gap->requested;
	}
	if (!completeness->processes)
		gaps_add(&trace->gaps, NULL, "no process is known to have loaded xtrace's runtime");

	/*
	 * A process may be killed between taking a number and making its log, so the control file
	 * can count too many. The seals count the logs that the recorder really saw.
	 */
	bool is_sealed = trace->has_end && completeness->seals.count;
	bool has_all = !trace->is_cut && !trace->is_snapshot;

	if (is_sealed ? completeness->logs < completeness->seals.count
		      : has_all && completeness->logs < completeness->processes)
		gaps_add(&trace->gaps, NULL, "a process's log is missing");
	else if (has_all && logged_gaps < completeness->gaps)
		gaps_add(&trace->gaps, NULL,
			 "something was left out, and the record of what is lost");
	if (has_all && !is_sealed && threads < completeness->threads)
		threads_note_missing(trace, completeness->threads - threads);
}

void completeness_free(struct completeness *completeness)
{
	free(completeness->seals.items);
}
