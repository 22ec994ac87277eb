#include "utils/record/resident.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "utils/base/file.h"
#include "utils/format/heap.h"
#include "utils/format/log_file.h"
#include "utils/format/proc.h"
#include "utils/record/procfs.h"

#define SHORTEST_PERIOD 9000000u /* nanoseconds: a little less than the recorder's sleep */
#define LOG_PATIENCE 2000000000u

/* A period is at least this part of the process's age, so a long run adds little to the header. */
#define PERIODS_IN_AGE 1000
#define REST_FACTOR 20	    /* times the length of the last pass */
#define SMALLEST_CHANGE 128 /* as a part of the size */
#define KIB 1024

static bool has_birth(pid_t pid, uint64_t birth)
{
	struct procfs_text line = procfs_read(pid, "stat");
	struct proc_stat stat;

	return proc_parse_stat(line.text, &stat) && stat.birth == birth;
}

/* A process in a container may see another /proc, with other numbers. Returns 0 if it is gone. */
static pid_t find_pid(const uint64_t identity[])
{
	struct stat folder;

	if (stat("/proc", &folder) == 0 && folder.st_dev == identity[PROCESS_PROC_DEVICE])
		return (pid_t)identity[PROCESS_PROC_PID];

	AUTO_FREE number_array pids = file_list_numbered("/proc", "");

	array_for_each(pid, &pids) {
		if (procfs_namespace((pid_t)*pid) != identity[PROCESS_NAMESPACE] ||
		    !has_birth((pid_t)*pid, identity[PROCESS_BIRTH]))
			continue;

		struct procfs_text status = procfs_read((pid_t)*pid, "status");

		if (proc_parse_pids(status.text, "\nNSpid:").last == identity[PROCESS_PID])
			return (pid_t)*pid;
	}
	return 0;
}

/* Returns whether the process is still of interest. Its log may not have been begun yet. */
static bool identify(struct resident_process *process, const struct record_pass *pass)
{
	AUTO(log_file_close) struct log_file file = { 0 };
	struct log_record record;

	if (!log_file_open_process(&file, pass->run_folder, process->number) ||
	    !log_file_next(&file, &record))
		return pass->monotonic < process->found_at + LOG_PATIENCE;
	process->birth = record.numbers[PROCESS_BIRTH];
	process->pid = find_pid(record.numbers);
	return process->pid;
}

static bool differs(uint64_t value, uint64_t written)
{
	return MAX(value, written) - MIN(value, written) > written / SMALLEST_CHANGE;
}

/* Returns whether the process is still there. */
static bool take_reading(struct resident_process *process, const struct record_pass *pass)
{
	struct procfs_text status = procfs_read(process->pid, "status");
	struct log_record record = { .type = LOG_RESIDENT };
	uint64_t bytes = procfs_number(&status, "VmRSS") * KIB;
	uint64_t peak = procfs_number(&status, "VmHWM") * KIB;

	if (!has_birth(process->pid, process->birth))
		return false;
	process->next_reading =
		pass->monotonic +
		(MAX(pass->monotonic, process->found_at) - process->found_at) / PERIODS_IN_AGE;
	if (!bytes || (!differs(bytes, process->bytes) && !differs(peak, process->peak)))
		return true;
	record.numbers[RESIDENT_PROCESS] = process->number;
	record.numbers[RESIDENT_TICKS] = header_read_ticks(pass->header);
	record.numbers[RESIDENT_BYTES] = process->bytes = bytes;
	record.numbers[RESIDENT_PEAK] = process->peak = peak;
	header_append(pass->header, &record);
	return true;
}

/* After an exec, a later image has the same pid. */
static void drop_former_image(struct residents *residents, const struct resident_process *process)
{
	for (struct resident_process *other = residents->living.items; other < process; other++)
		if (other->pid == process->pid)
			other->number = 0;
}

static void drop_ended(struct residents *residents)
{
	size_t kept = 0;

	array_for_each(process, &residents->living)
		if (process->number)
			residents->living.items[kept++] = *process;
	residents->living.count = kept;
}

void residents_read(struct residents *residents, const struct record_pass *pass)
{
	if (!pass->is_last && pass->monotonic < residents->next_pass)
		return;
	while (residents->numbered < pass->control->processes)
		*array_add(&residents->living) = (struct resident_process){
			.number = ++residents->numbered,
			.found_at = pass->monotonic,
		};
	array_for_each(process, &residents->living) {
		if (process->pid)
			continue;
		if (!identify(process, pass))
			process->number = 0;
		else if (process->pid)
			drop_former_image(residents, process);
	}
	array_for_each(process, &residents->living)
		if (process->number && process->pid &&
		    (pass->is_last || pass->monotonic >= process->next_reading) &&
		    !take_reading(process, pass))
			process->number = 0;
	drop_ended(residents);

	uint64_t spent = header_read_clock(CLOCK_MONOTONIC) - pass->monotonic;

	residents->next_pass = pass->monotonic + MAX(SHORTEST_PERIOD, REST_FACTOR * spent);
}

void residents_free(struct residents *residents)
{
	free(residents->living.items);
}
