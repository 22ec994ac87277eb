#include "libmcount/process.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "libmcount/descriptor.h"
#include "libmcount/lineage.h"
#include "libmcount/memo.h"
#include "libmcount/run_folder.h"
#include "libmcount/runtime.h"
#include "libmcount/sync/sync.h"
#include "utils/format/layout.h"

#define MAX_LOG_STEP (1u << 20)
#define MAX_COMMAND_SIZE 2048
#define MAX_REFUSALS 4096u
#define BAR_STEP_US 100
#define BAR_STEPS 100

struct process process;

/* Outside the page that fork wipes: in a child, this is the parent's number. */
static uint32_t latest_number;
static _Atomic uint32_t latest_serial;

int32_t process_own_pid(void)
{
	long pid = sys(getpid);

	return pid < 0 ? process.pid : (int32_t)pid;
}

static void take(atomic_bool *lock)
{
	for (unsigned tries = 0; atomic_exchange(lock, true); tries++) {
		/* To yield is not enough when the holder has a lower priority. */
		if (tries < 16)
			sys(sched_yield);
		else
			sys_sleep(50);
	}
}

void process_lock_patches(void)
{
	take(&process.patching);
}

void process_unlock_patches(void)
{
	atomic_store_explicit(&process.patching, false, memory_order_release);
}

void process_lock(void)
{
	take(&process.locked);
}

void process_unlock(void)
{
	atomic_store_explicit(&process.locked, false, memory_order_release);
}

void process_enter_slow_path(void)
{
	for (process.slow_paths++; process.barred; process.slow_paths++) {
		process.slow_paths--;
		sys_sleep(BAR_STEP_US);
	}
}

void process_leave_slow_path(void)
{
	process.slow_paths--;
}

bool process_bar_slow_paths(int own)
{
	process.barred = true;
	for (int step = 0; process.slow_paths > own && step < BAR_STEPS; step++)
		sys_sleep(BAR_STEP_US);
	if (process.slow_paths > own)
		process.barred = false;
	return process.barred;
}

void process_allow_slow_paths(void)
{
	process.barred = false;
}

static long grow_log(void *argument)
{
	size_t needed = *(size_t *)argument;
	size_t size = process.log_size ? process.log_size : LAYOUT_LOG_BLOCK;
	int fd = run_folder_open(BROKER_LOG, process.number, true);
	void *log = NULL;

	if (fd < 0)
		return fd;
	while (size < needed)
		size += size < MAX_LOG_STEP ? size : MAX_LOG_STEP;

	long result = run_folder_allocate(BROKER_LOG, process.number, fd, process.log_size, size);

	if (result == 0)
		result = sys_map_file(fd, size, &log);
	sys(close, fd);
	if (result < 0)
		return result;
	if (process.log)
		sys(munmap, process.log, process.log_size);
	process.log = log;
	process.log_size = size;
	return 0;
}

static bool append(const struct log_record *record)
{
	size_t end = process.log_used + log_size(record);
	long result = 0;

	/* A log that lacks its first record cannot be read. */
	if (!process.log_used && record->type != LOG_PROCESS)
		return false;
	if (end > process.log_size)
		result = descriptor_run(grow_log, &end);
	if (result < 0) {
		runtime.control->unlogged_pid = process.pid;
		runtime.control->unlogged_errno = (int32_t)-result;
		runtime.control->unlogged_gaps++;
		runtime.control->gaps++;
		process.refusals = MIN(process.failures, MAX_REFUSALS);
		process.failures++;
		return false;
	}
	log_encode(record, process.log + process.log_used);
	process.log_used = end;
	return true;
}

static void log_identity(void)
{
	static char executable[PATH_MAX], command[MAX_COMMAND_SIZE];
	struct log_record record = { .type = LOG_PROCESS };

	record.numbers[PROCESS_PID] = (uint64_t)process.pid;
	record.numbers[PROCESS_PARENT_PID] = (uint64_t)sys(getppid);
	record.numbers[PROCESS_TICKS] = process.start;
	record.numbers[PROCESS_FORKED_FROM] = latest_number;
	lineage_describe(&record);
	if (!latest_number) {
		long length =
			sys(readlinkat, AT_FDCWD, "/proc/self/exe", executable, sizeof(executable));

		if (length > 0)
			record.strings[PROCESS_EXECUTABLE] =
				(struct log_string){ executable, (size_t)length };
		length = sys_read_path("/proc/self/cmdline", command, sizeof(command));
		if (length > 0)
			record.strings[PROCESS_COMMAND] =
				(struct log_string){ command, (size_t)length };
	}
	append(&record);
}

void process_renew_key(void)
{
	process.key = (uint64_t)++latest_serial << 32;
}

void process_disown_rings(void)
{
	process_renew_key();
	process.serial = (uint32_t)(process.key >> 32);
}

void process_begin(void)
{
	process_lock();
	if (!process.serial) {
		process.pid = (int32_t)sys(getpid);
		process.start = runtime_clock();
		if (!runtime_has_stopped()) {
			process.number = atomic_fetch_add(&runtime.control->processes, 1) + 1;
			log_identity();
			latest_number = process.number;
		}
		process_disown_rings();
		if (!process.first_serial)
			process.first_serial = process.serial;
	}
	process_unlock();
}

void process_close_log(void)
{
	process_lock();
	if (process.log)
		sys(munmap, process.log, process.log_size);
	process.log = NULL;
	process_unlock();
}

void process_restart(void)
{
	process_close_log();
	memset(&process.log, 0, sizeof(process) - offsetof(struct process, log));
	process.serial = latest_number = 0;
	process_begin();
	memo_repeat(append);
}

void process_setup(void)
{
	sys(madvise, &process, sizeof(process), MADV_WIPEONFORK);
	process_begin();
}

/* For kernels before 4.14, which cannot wipe on fork. */
void process_forget(void)
{
	if (process.pid != process_own_pid())
		memset(&process, 0, sizeof(process));
}

/* One that began after the recording had stopped has none. */
static bool has_log(void)
{
	return process.number && !runtime_is_over();
}

static bool write_record(const struct log_record *record, bool lasts)
{
	process_begin();
	process_lock();

	bool written = (!has_log() || append(record)) &&
		       (!lasts || !runtime.control->in_process || memo_keep(record));

	process_unlock();
	return written;
}

bool process_log(const struct log_record *record)
{
	return write_record(record, record->type != LOG_GAP && record->type != LOG_EXIT &&
					    record->type != LOG_LANES && record->type != LOG_PIN);
}

void process_reserve_log(size_t room)
{
	process_begin();
	process_lock();

	size_t end = process.log_used + room;

	if (has_log() && end > process.log_size)
		descriptor_run(grow_log, &end);
	process_unlock();
}

bool process_may_name(void)
{
	process_begin();
	process_lock();

	bool may = !has_log() || (process.log_used && !process.refusals);

	process.refusals -= process.refusals > 0;
	process_unlock();
	return may;
}

/* Whether the reason is in the log, or else the free place for it. */
static const char **reason_place(const char *reason)
{
	size_t i = 0;

	while (i < PROCESS_MAX_REASONS - 1 && process.reasons[i] && process.reasons[i] != reason)
		i++;
	return &process.reasons[i];
}

struct gap {
	const char *reason;
	int error;
	bool lasts;
};

static void log_gap(void *argument)
{
	const struct gap *gap = argument;
	struct log_record record = { .type = LOG_GAP };

	*reason_place(gap->reason) = gap->reason;
	record.numbers[GAP_PID] = (uint64_t)process_own_pid();
	record.numbers[GAP_ERRNO] = (uint64_t)gap->error;
	record.strings[GAP_REASON] = log_text(gap->reason);
	write_record(&record, gap->lasts);
	if (has_log())
		runtime.control->gaps++;
}

void process_gap(const char *reason, int error)
{
	if (*reason_place(reason) != reason)
		runtime_call(log_gap, &(struct gap){ reason, error, false });
}

void process_lasting_gap(const char *reason, int error)
{
	if (runtime.control && *reason_place(reason) != reason)
		runtime_call(log_gap, &(struct gap){ reason, error, true });
}

static void log_exit(void *runs_on)
{
	struct log_record record = { .type = LOG_EXIT };

	record.numbers[EXIT_TICKS] = runtime_clock();
	record.numbers[EXIT_RUNS_ON] = *(const bool *)runs_on;
	process_log(&record);
}

void process_note_exit(bool runs_on)
{
	if (sync_is_on)
		sync_write(SYNC_END, 1, 0, 0);
	runtime_call(log_exit, &runs_on);
}
