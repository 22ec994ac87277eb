#include "libmcount/core/sync.h"

#include <errno.h>
#include <pthread.h>
#include <sys/resource.h>
#include <time.h>

#include "libmcount/core/pause.h"
#include "libmcount/core/thread_lifecycle.h"

/*
 * Reading the CPU time takes two system calls, so it is done only once the last reading is this
 * many ticks old. The stride is shorter at the start and end of a wait than elsewhere.
 */
#define EDGE_STRIDE (1u << 16)
#define PLAIN_STRIDE (1u << 21)

static THREAD_LOCAL uint64_t sampled_at;
static THREAD_LOCAL uint32_t begun_in; /* the process's serial at the thread's SYNC_BEGIN */
static THREAD_LOCAL bool is_writing;
static THREAD_LOCAL bool is_blocked;

static void write_sample(struct thread *thread, uint64_t now)
{
	struct rusage usage = { 0 };
	uint64_t used;

	sampled_at = now;
	if (sys(getrusage, RUSAGE_THREAD, &usage) == 0 &&
	    (used = sys_read_clock(CLOCK_THREAD_CPUTIME_ID)))
		thread_sync(thread, SYNC_CPU, (uint32_t)usage.ru_nvcsw, used, 0);
}

static uint64_t stride_before(enum sync_type type)
{
	if (type == SYNC_BEGIN || type == SYNC_END)
		return 0;
	return type == SYNC_BLOCK || is_blocked ? EDGE_STRIDE : PLAIN_STRIDE;
}

bool sync_is_wanted(void)
{
	return recording.waits && !pause_is_on() && !thread_is_muted() && thread_is_settled();
}

void sync_write(enum sync_type type, uint32_t detail, uint64_t first, uint64_t second)
{
	struct thread *thread = sync_is_wanted() ? thread_attach() : NULL;

	if (!thread)
		return;

	bool was_writing = is_writing;

	is_writing = true;

	uint64_t now = thread_sync(thread, type, detail, first, second);

	if (now - sampled_at >= stride_before(type))
		write_sample(thread, now);
	is_blocked = type == SYNC_BLOCK;
	is_writing = was_writing;
}

enum sync_outcome sync_outcome_of(int error)
{
	if (error == ETIMEDOUT || error == EAGAIN || error == EINPROGRESS)
		return OUTCOME_TIMED_OUT;
	return error ? OUTCOME_FAILED : OUTCOME_DONE;
}

uint64_t sync_next_number(void)
{
	static _Atomic uint64_t latest;

	return ++latest;
}

void sync_begin_thread(uint64_t number)
{
	begun_in = process.serial;
	if (recording.waits)
		sync_write(SYNC_BEGIN, 0, number, (uintptr_t)pthread_self());
}

void sync_yield(void)
{
	static THREAD_LOCAL uint64_t yielded_at;
	uint64_t now = runtime_clock();

	if (now - yielded_at < PLAIN_STRIDE / 8)
		return;
	yielded_at = now;
	sync_tell(SYNC_YIELD, 0);
}

/* A thread that is older than an in-process recording begins when it gets its ring. */
void sync_catch_up(void)
{
	if (begun_in != process.serial && recording.control->in_process && !is_writing &&
	    sync_is_wanted())
		sync_begin_thread(0);
}

/* A thread that makes calls takes slow paths often, so its CPU time is read even without waits. */
void sync_after_slow_path(void)
{
	uint64_t now = !is_writing && sync_is_wanted() ? runtime_clock() : sampled_at;

	if (now - sampled_at >= PLAIN_STRIDE)
		write_sample(thread_current, now);
}
