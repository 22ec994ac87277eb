#include "libmcount/core/process.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "libmcount/core/run_folder.h"
#include "libmcount/core/runtime.h"
#include "libmcount/core/sync.h"
#include "libmcount/os/descriptor.h"
#include "libmcount/os/lineage.h"
#include "utils/format/layout.h"

#define MAX_LOG_STEP (1u << 20)
#define MAX_COMMAND_SIZE 2048
#define MAX_REFUSALS 4096u
#define BAR_STEP_US 100
#define BAR_STEPS 100

struct process process;

/* Kept outside `process`, which fork wipes, so that a child can read its parent's number here. */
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
		/* Sleep after a while, since yielding never lets a lower-priority holder run. */
		if (tries < 16)
			sys(sched_yield);
		else
			sys_sleep(50);
	}
}

static THREAD_LOCAL unsigned patch_lock_depth;

bool process_try_lock_patches(void)
{
	if (!patch_lock_depth && atomic_exchange(&process.patching, true))
		return false;
	patch_lock_depth++;
	return true;
}

void process_lock_patches(void)
{
	if (!patch_lock_depth++)
		take(&process.patching);
}

void process_unlock_patches(void)
{
	if (!--patch_lock_depth)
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

bool process_store(struct address_map *map, uintptr_t key, uint64_t value)
{
	process_lock();

	bool is_stored = address_map_set(map, key, value);

	process_unlock();
	return is_stored;
}

void process_erase(struct address_map *map, uintptr_t start, uintptr_t end)
{
	process_lock();
	address_map_remove_range(map, start, end);
	process_unlock();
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

	/* A log must begin with its LOG_PROCESS record, or readers cannot use it. */
	if (!process.log_used && record->type != LOG_PROCESS)
		return false;
	if (end > process.log_size)
		result = descriptor_run(grow_log, &end);
	if (result < 0) {
		recording.control->unlogged_pid = process.pid;
		recording.control->unlogged_errno = (int32_t)-result;
		recording.control->unlogged_gaps++;
		recording.control->gaps++;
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
	lineage_place(&record, latest_number);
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
			process.number = atomic_fetch_add(&recording.control->processes, 1) + 1;
			log_identity();
			latest_number = process.number;
		}
		process_disown_rings();
		if (!process.first_serial)
			process.first_serial = process.serial;
	}
	process_unlock();
}

static void close_log(void)
{
	if (process.log)
		sys(munmap, process.log, process.log_size);
	process.log = NULL;
	process.log_used = 0;
}

void process_close_log(void)
{
	process_lock();
	close_log();
	process_unlock();
}

void process_restart(void)
{
	process_close_log();
	memset(&process.log, 0, sizeof(process) - offsetof(struct process, log));
	process.serial = latest_number = 0;
	process_begin();
	name_replay_repeat(append);
}

void process_setup(void)
{
	sys(madvise, &process, sizeof(process), MADV_WIPEONFORK);
	process_begin();
}

/* Clears `process` in a forked child, for kernels before 4.14, which lack MADV_WIPEONFORK. */
void process_forget(void)
{
	if (process.pid != process_own_pid())
		memset(&process, 0, sizeof(process));
}

/* A process that began after the recording had stopped has no log. */
static bool has_log(void)
{
	return process.number && !recording_is_over();
}

bool process_log_for(const struct log_record *record, enum replay replay)
{
	process_begin();
	process_lock();

	bool is_logged = has_log();

	/*
	 * A thread that has yet to notice the end would write an event with the id that is left out
	 * here, and the recorder's last pass would store it.
	 */
	if (!is_logged && process.log) {
		close_log();
		process_disown_rings();
	}

	bool written = (!is_logged || append(record)) &&
		       (replay == REPLAY_NEVER || !recording.control->in_process ||
			name_replay_keep(record, replay));

	process_unlock();
	return written;
}

bool process_log(const struct log_record *record)
{
	bool is_name = record->type != LOG_GAP && record->type != LOG_EXIT &&
		       record->type != LOG_LANES && record->type != LOG_LINKS &&
		       record->type != LOG_PIN && record->type != LOG_PYTHON;

	return process_log_for(record, is_name ? REPLAY_ALWAYS : REPLAY_NEVER);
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

/* Returns the slot that holds `reason` if it is already logged, or else a slot to put it in. */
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
	enum replay replay;
};

static void log_gap(void *argument)
{
	const struct gap *gap = argument;
	struct log_record record = { .type = LOG_GAP };

	*reason_place(gap->reason) = gap->reason;
	record.numbers[GAP_PID] = (uint64_t)process_own_pid();
	record.numbers[GAP_ERRNO] = (uint64_t)gap->error;
	record.strings[GAP_REASON] = log_text(gap->reason);
	process_log_for(&record, gap->replay);
	if (has_log())
		recording.control->gaps++;
}

void process_gap(const char *reason, int error)
{
	if (*reason_place(reason) != reason)
		runtime_call(log_gap, &(struct gap){ reason, error, REPLAY_NEVER });
}

void process_lasting_gap(const char *reason, int error, enum replay replay)
{
	if (recording.control && *reason_place(reason) != reason)
		runtime_call(log_gap, &(struct gap){ reason, error, replay });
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
	if (recording.waits)
		sync_write(SYNC_END, 1, 0, 0);
	runtime_call(log_exit, &runs_on);
}
