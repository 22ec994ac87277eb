#include "utils/trace/processes.h"

#include <errno.h>
#include <sys/param.h>

#include "utils/base/file.h"
#include "utils/base/text.h"
#include "utils/format/layout.h"
#include "utils/format/log_file.h"
#include "utils/format/search.h"
#include "utils/trace/ancestry.h"
#include "utils/trace/dropped.h"
#include "utils/trace/threads.h"

struct process *processes_find(const struct trace *trace, uint32_t number)
{
	struct process *processes = trace->processes.items;
	size_t at = search_first(i, 0, trace->processes.count, processes[i].number >= number);

	return at < trace->processes.count && processes[at].number == number ? &processes[at]
									     : NULL;
}

struct process *processes_find_stored(const struct trace *trace, const struct recording *recording,
				      uint64_t number)
{
	struct process *process = processes_find(trace, recording->process_base + (uint32_t)number);

	return process && process->recording == recording ? process : NULL;
}

static struct process describe(struct trace *trace, uint32_t number,
			       const struct log_record *record)
{
	const struct log_string *words = &record->strings[PROCESS_COMMAND];
	const char *host = record->strings[PROCESS_HOST].text;
	AUTO_FREE char *command = text_join_words(words->text, words->length);

	return (struct process){
		.recording = trace->recording,
		.number = number,
		.pid = (int32_t)record->numbers[PROCESS_PID],
		.parent_pid = (int32_t)record->numbers[PROCESS_PARENT_PID],
		.proc = {
			.namespace = record->numbers[PROCESS_NAMESPACE],
			.birth = record->numbers[PROCESS_BIRTH],
			.device = record->numbers[PROCESS_PROC_DEVICE],
			.pid = (int32_t)record->numbers[PROCESS_PROC_PID],
			.parent_pid = (int32_t)record->numbers[PROCESS_PROC_PARENT_PID],
			.outer_pid = (int32_t)record->numbers[PROCESS_OUTER_PID],
		},
		.forked_from = (uint32_t)record->numbers[PROCESS_FORKED_FROM],
		.executable =
			intern_string(&trace->strings, record->strings[PROCESS_EXECUTABLE].text),
		.command = intern_string(&trace->strings, command),
		.host = *host ? intern_string(&trace->strings, host) : trace->host,
		.has_rank = record->numbers[PROCESS_RANK],
		.rank = (uint32_t)(MAX(record->numbers[PROCESS_RANK], 1) - 1),
		.job_size = (uint32_t)record->numbers[PROCESS_JOB_SIZE],
		.start = record->numbers[PROCESS_TICKS],
	};
}

/* A process that is killed as it writes may leave part of a record after the end, but no more. */
static bool has_record_after_end(const struct log_file *file)
{
	const uint64_t *words = file->data;
	struct log_record record;
	size_t budget = 4 * file->size + (1u << 24); /* of bytes to check */

	for (size_t at = file->offset + 8; at + 8 <= file->size; at += 8) {
		size_t size = (uint32_t)words[at / 8];

		if (!size || size % 8 || size > file->size - at)
			continue;
		if (size > budget ||
		    log_decode(file->data, file->size, &(size_t){ at }, &record) == LOG_OK)
			return true;
		budget -= size;
	}
	return false;
}

/*
 * A process that lives on may have written records while the file was being read. A copy is made in
 * no fixed order, so it may have a later one without the one at `end`, or only a part of that.
 */
static bool has_grown(const struct trace *trace, uint32_t number, size_t end)
{
	struct log_record record;
	AUTO(log_file_close) struct log_file file = { 0 };

	return log_file_open_process(&file, trace->recording->run_folder, number) &&
	       file.size > end && log_decode(file.data, file.size, &end, &record) == LOG_OK;
}

/* For a log that has been read to its end. */
static bool is_whole(const struct trace *trace, uint32_t number, const struct log_file *file,
		     const struct completeness *completeness)
{
	return file->size % LAYOUT_LOG_BLOCK == 0 &&
	       file->offset >= completeness_sealed_size(completeness, number) &&
	       ((!file->damaged && !has_record_after_end(file)) ||
		has_grown(trace, number, file->offset));
}

static void read_log(struct trace *trace, uint32_t number, struct functions *functions,
		     struct completeness *completeness)
{
	struct log_record record;
	AUTO(log_file_close) struct log_file file = { 0 };

	completeness->logs++;
	if (!log_file_open_process(&file, trace->recording->run_folder, number)) {
		if (!trace->is_live || errno != ENOENT) /* see dropped.h */
			gaps_add(&trace->gaps, NULL,
				 "the log of process number %u cannot be read (%s)", number,
				 strerror(errno));
		return;
	}

	/* A process that was killed as it began leaves an empty log, and has made no calls. */
	if (log_file_next(&file, &record) && record.type == LOG_PROCESS) {
		struct process *process = array_add(&trace->processes);

		*process = describe(trace, number, &record);
		while (log_file_next(&file, &record)) {
			functions_add(functions, &record);
			if (record.type == LOG_GAP) {
				trace_add_logged_gap(trace, number, &record);
				completeness->logged_gaps++;
			} else if (record.type == LOG_EXIT) {
				process->end = record.numbers[EXIT_TICKS];
				process->has_left = record.numbers[EXIT_RUNS_ON];
			} else if (record.type == LOG_LANES) {
				process->has_lanes = true;
			} else if (record.type == LOG_LINKS) {
				process->has_handoffs |=
					record.numbers[LINKS_KIND] == LINKS_HANDOFFS;
				process->has_coroutines |=
					record.numbers[LINKS_KIND] == LINKS_COROUTINES;
			} else if (record.type == LOG_THREAD_NAMES) {
				process->names_threads = true;
			} else if (record.type == LOG_DIRECT) {
				process->is_direct = true;
			} else if (record.type == LOG_PYTHON) {
				process->hook = (uint32_t)record.numbers[PYTHON_USED_HOOK];
				process->python = intern_string(
					&trace->strings, record.strings[PYTHON_VERSION].text);
			}
		}
	}
	if (!is_whole(trace, number, &file, completeness))
		gaps_add(&trace->gaps, NULL, "the log of process number %u is damaged", number);
}

/* These parts of a ring's header have no checksum, but the log has to agree with them. */
static bool fits_process(const struct trace *trace, const struct thread *thread)
{
	const struct thread_identity *identity = &thread->identity;

	/* A vfork child has a pid of its own. */
	return (identity->pid == thread->process->pid || thread_is_main(thread)) &&
	       (!identity->stopped || trace->gaps.count);
}

/* A process that xtrace has attached to writes nothing at the end, when its threads are still seen.
 */
static void note_outlasting(const struct trace *trace, const struct thread *thread)
{
	if (trace->is_attached && trace->has_end && thread->process &&
	    thread->alive >= trace->recording->end &&
	    (!thread->process->end || thread->process->end == trace->recording->end)) {
		thread->process->end = trace->recording->end;
		thread->process->has_left = true;
	}
}

void processes_load(struct trace *trace, struct functions *functions,
		    struct completeness *completeness, struct sleepers *sleepers)
{
	AUTO_FREE number_array logs = file_list_numbered(trace->recording->run_folder, LAYOUT_LOG);

	array_for_each(number, &logs)
		read_log(trace, *number, functions, completeness);
	ancestry_link(trace);
	sleepers_add_threads(sleepers, trace);
	array_for_each(thread, &trace->threads) {
		thread->process = processes_find(trace, thread->identity.process);
		note_outlasting(trace, thread);
	}
	array_for_each(process, &trace->processes)
		completeness->has_killed_process |= !process->end;
	if (dropped_meanwhile(trace))
		dropped_forget_threads(trace);
	array_for_each(thread, &trace->threads) {
		if (!thread->process) {
			gaps_add(&trace->gaps, thread, "a process's log is missing");
			continue;
		}
		if (!fits_process(trace, thread))
			threads_note_loss(&trace->gaps, trace, thread);
		if (!thread->process->has_left)
			thread->process->end =
				MAX(thread->process->end, MAX(thread->last, thread->alive));
	}
}

const struct process *processes_last(const struct trace *trace)
{
	const struct process *last = NULL;

	array_for_each(process, &trace->processes)
		if (!last || recording_time(process->recording, process->end) >
				     recording_time(last->recording, last->end))
			last = process;
	return last;
}
