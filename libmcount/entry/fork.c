#include "libmcount/entry/fork.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

#include "libmcount/core/pause.h"
#include "libmcount/core/process.h"
#include "libmcount/core/runtime.h"
#include "libmcount/core/sync.h"
#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/os/filters.h"
#include "libmcount/os/loader_lock.h"

/* Either side waits for the other this long at most, since that may need a lock which it holds. */
#define HOLD_STEPS 10000
#define HOLD_STEP_US 200

static atomic_bool is_held;
static _Atomic int forks_under_way;
static THREAD_LOCAL bool is_forking;

static THREAD_LOCAL unsigned long vfork_mask;
static THREAD_LOCAL filter_set vfork_filters;
static THREAD_LOCAL uint64_t fork_number; /* for the child's first sync */

void fork_hold(void)
{
	is_held = true;
	for (int step = 0; forks_under_way > is_forking && step < HOLD_STEPS; step++)
		sys_sleep(HOLD_STEP_US);
}

void fork_allow(void)
{
	is_held = false;
}

static void await_turn(void)
{
	if (is_forking)
		return;
	forks_under_way++;
	for (int step = 0; is_held && step < HOLD_STEPS; step++) {
		forks_under_way--;
		sys_sleep(HOLD_STEP_US);
		forks_under_way++;
	}
	is_forking = true;
}

static void on_fork_parent(void)
{
	forks_under_way -= is_forking;
	is_forking = false;
}

static void forget_turns(void)
{
	is_held = is_forking = false;
	forks_under_way = 0;
}

void fork_prepare_hold(void)
{
	static atomic_bool is_prepared;

	if (!atomic_exchange(&is_prepared, true))
		pthread_atfork(await_turn, on_fork_parent, forget_turns);
}

static void begin_child(void)
{
	process_forget();
	thread_cover_ring();
	process_begin();
	pause_release();
}

/* A child that is made without atfork handlers skips this, and begins at its first event. */
static void on_fork_child(void)
{
	forget_turns();
	runtime_run(begin_child);
	sync_begin_thread(fork_number);
	fork_number = 0;
}

static void on_fork(void)
{
	await_turn();
	if (recording.waits)
		fork_number = sync_next_number();
	sync_tell(SYNC_START_PROCESS, fork_number);
}

void fork_setup(void)
{
	loader_lock_setup();
	pthread_atfork(on_fork, on_fork_parent, on_fork_child);
}

struct thread *fork_before_vfork(void)
{
	unsigned long all = ~0ul;

	/* Number this process first. The child shares its memory, and would enter its own pid. */
	if (recording.control && !process.serial)
		on_fork_child();

	sync_spawn(CAUSE_SPAWN);
	vfork_filters = filters_binding();

	/* Block signals until each side has its own ring, or a handler would use the other's. */
	sys(rt_sigprocmask, SIG_BLOCK, &all, &vfork_mask, sizeof(all));
	return thread_own();
}

long fork_after_vfork(long result, struct thread *parent)
{
	filters_bind(vfork_filters);
	if (result == 0)
		thread_lend(parent);
	else if (result > 0)
		thread_reclaim(parent);
	sys(rt_sigprocmask, SIG_SETMASK, &vfork_mask, NULL, sizeof(vfork_mask));
	if (result)
		sync_wake(OUTCOME_DONE, result > 0 ? (uint64_t)result : 0);
	if (result < 0)
		errno = (int)-result;
	return result < 0 ? -1 : result;
}
