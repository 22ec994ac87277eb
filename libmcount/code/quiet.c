#include "libmcount/code/quiet.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "libmcount/core/runtime.h"

#define THREADS "/proc/self/task"
#define MAX_THREADS 4096
#define NAP_US 200
#define MAX_NAPS 7500

/*
 * A thread may wake while the threads after it are being checked. So those that have run lately are
 * checked last, and there may be only as many as can be checked in the time that waking takes.
 */
#define LATELY_NS 20000000
#define MAX_RESTLESS 8

/* After a check that took longer, as when a waking thread took our CPU, all checks are stale. */
#define MAX_CHECK_TICKS 20000

/* The id of a thread's CPU clock, as pthread_getcpuclockid() makes it. */
#define CPU_CLOCK_OF(tid) ((int)(~(unsigned)(tid) << 3 | 6))

struct sleeper {
	int tid;
	bool is_asleep;
	uintptr_t pc;
	uint64_t cpu_ns;
	uint64_t seen_at;
};

static void add_thread(int tid, void *argument)
{
	struct quiet *quiet = argument;

	if (quiet->count < MAX_THREADS && tid != sys(gettid))
		quiet->threads[quiet->count++] = (struct sleeper){ .tid = tid };
}

/* Returns whether the thread is still there. The file says "running", or ends with the pc. */
static bool look_at(struct sleeper *thread)
{
	char path[64], text[256];

	stpcpy(sys_put_number(stpcpy(path, THREADS "/"), (uint32_t)thread->tid), "/syscall");
	thread->seen_at = sys_read_clock(CLOCK_MONOTONIC);
	thread->cpu_ns = sys_read_clock(CPU_CLOCK_OF(thread->tid));
	sys_read_text(path, text, sizeof(text));

	const char *last = strrchr(text, ' ');

	thread->is_asleep = last && thread->cpu_ns;
	thread->pc = last ? strtoull(last, NULL, 16) : 0;
	return text[0];
}

/* An interrupted system call is started again, from just before the pc. */
static bool is_clear(const struct sleeper *thread, uintptr_t start, size_t size)
{
	return thread->is_asleep && sys_read_clock(CPU_CLOCK_OF(thread->tid)) == thread->cpu_ns &&
	       (thread->pc <= start || thread->pc >= start + size + ARCH_SYSCALL_SIZE);
}

/* Whether the step that began at `*ticks` was quick. The next step begins now. */
static bool was_quick(uint64_t *ticks)
{
	uint64_t began = *ticks;

	*ticks = runtime_clock();
	return *ticks - began < MAX_CHECK_TICKS;
}

static bool is_quiet(struct quiet *quiet, uintptr_t start, size_t size)
{
	struct stat folder = { 0 };
	uint64_t now = sys_read_clock(CLOCK_MONOTONIC), ticks = runtime_clock();
	int restless = 0;

	/* The folder has two links of its own, and one for each thread. */
	sys(newfstatat, AT_FDCWD, THREADS, &folder, 0);

	bool is_listed = folder.st_nlink == quiet->count + 3, all_clear = is_listed;

	for (int is_restless = 0; is_restless <= 1; is_restless++) {
		for (size_t i = 0; is_listed && i < quiet->count; i++) {
			struct sleeper *thread = &quiet->threads[i];

			if ((thread->seen_at + LATELY_NS > now) != is_restless)
				continue;
			restless += is_restless;
			if (!is_clear(thread, start, size)) {
				all_clear = false;
				is_listed = look_at(thread);
			}
			all_clear &= was_quick(&ticks);
		}
	}
	if (!is_listed) {
		quiet->count = 0;
		sys_each_number(THREADS, add_thread, quiet);
	}
	return all_clear && restless <= MAX_RESTLESS;
}

bool quiet_wait(struct quiet *quiet, uintptr_t start, size_t size)
{
	if (!quiet->threads)
		quiet->threads = sys_map(MAX_THREADS * sizeof(struct sleeper));

	/* Take the page faults now, which would otherwise delay the write. */
	__atomic_fetch_or((volatile char *)start, 0, __ATOMIC_RELAXED);
	__atomic_fetch_or((volatile char *)start + size - 1, 0, __ATOMIC_RELAXED);

	/* The first tries only bring what is known about the threads up to date. */
	for (int tries = 0; quiet->threads && quiet->naps < MAX_NAPS; tries++) {
		if (is_quiet(quiet, start, size))
			return true;
		if (tries >= 2) {
			quiet->naps++;
			sys_sleep(NAP_US);
		}
	}
	quiet->has_given_up = true;
	return false;
}

void quiet_free(struct quiet *quiet)
{
	if (quiet->threads)
		sys(munmap, quiet->threads, MAX_THREADS * sizeof(struct sleeper));
}
