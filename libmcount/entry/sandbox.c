#include "libmcount/entry/sandbox.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "libmcount/core/pause.h"
#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/entry/environment.h"

/* The log space to reserve: for the names of some thousands of functions, or only for a gap. */
#define LOG_RESERVE (512u << 10)
#define GAP_RESERVE 1024u

/* Stands for a descriptor, an address or a size, none of which a filter is likely to look at. */
#define ANY 4096

struct probe {
	long number;
	long arguments[6];
};

/*
 * The calls that the runtime cannot do without. Slow paths and sys_is_readable() both need
 * rt_sigprocmask. malloc and the interpreter get memory for us, in calls that sys() cannot check.
 */
static const struct probe essentials[] = {
	{ SYS_rt_sigprocmask, { SIG_BLOCK, ANY, ANY, sizeof(long) } },
	{ SYS_rt_sigprocmask, { SIG_SETMASK, ANY, 0, sizeof(long) } },
	{ SYS_rt_sigprocmask, { -1, ANY, 0, sizeof(long) } },
	{ SYS_mmap, { 0, ANY, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1 } },
	{ SYS_munmap, { ANY, ANY } },
	{ SYS_brk, { ANY } },
	{ -1, { 0 } },
};

static const struct probe making_files[] = {
	{ SYS_openat, { AT_FDCWD, ANY, O_RDWR | O_CLOEXEC | O_CREAT, 0600 } },
	{ SYS_prlimit64, { 0, RLIMIT_FSIZE, 0, ANY } },
	{ SYS_pwrite64, { ANY, ANY, ANY, ANY } },
	{ SYS_mmap, { 0, ANY, PROT_READ | PROT_WRITE, MAP_SHARED, ANY } },
	{ -1, { 0 } },
};

static bool allows_all(filter_set set, const struct probe *probe)
{
	while (probe->number >= 0 && filters_allow(set, probe->number, probe->arguments))
		probe++;
	return probe->number < 0;
}

bool sandbox_is_too_tight(filter_set set)
{
	return !allows_all(set, essentials);
}

/* Fills in `change`. False if nothing changes, as in libseccomp's probes, which cannot succeed. */
static bool recognise(struct sandbox_change *change, long number, const long arguments[])
{
	bool is_seccomp = number == SYS_seccomp;
	int option = (int)arguments[0];
	unsigned flags = is_seccomp ? (unsigned)arguments[1] : 0;
	bool sets_mode = !is_seccomp && option == PR_SET_SECCOMP;

	change->program = NULL;
	if (is_seccomp ? option == SECCOMP_SET_MODE_FILTER
		       : sets_mode && (int)arguments[1] == SECCOMP_MODE_FILTER)
		change->program = (const void *)arguments[2];
	change->is_strict = is_seccomp ? option == SECCOMP_SET_MODE_STRICT && !flags
				       : sets_mode && (int)arguments[1] == SECCOMP_MODE_STRICT;
	change->stops_clock = change->is_strict || (!is_seccomp && option == PR_SET_TSC &&
						    (int)arguments[1] == PR_TSC_SIGSEGV);
	change->is_for_all = flags & SECCOMP_FILTER_FLAG_TSYNC;
	change->gives_listener = flags & SECCOMP_FILTER_FLAG_NEW_LISTENER;
	return change->program || change->stops_clock;
}

static bool is_readable(const void *start, size_t size)
{
	uintptr_t word = (uintptr_t)start & -sizeof(long), end = (uintptr_t)start + size;

	for (; word < end; word = (word | (ARCH_MIN_PAGE_SIZE - 1)) + 1)
		if (!sys_is_readable((const void *)word))
			return false;
	return true;
}

static void copy_filter(struct sandbox_change *change)
{
	process_lock();
	change->added = filters_keep(change->program->filter, change->program->len);
	process_unlock();
}

/* Reserves log space and makes the thread's ring now, in case the new filter will forbid it. */
static void prepare(filter_set set, bool will_stop)
{
	if (runtime_has_stopped())
		return;
	if (will_stop) {
		process_reserve_log(GAP_RESERVE);
	} else if (!allows_all(set, making_files)) {
		process_reserve_log(LOG_RESERVE);
		thread_attach_muted();
	}
}

static void begin_change(void *argument)
{
	struct sandbox_change *change = argument;
	const struct sock_fprog *program = change->program;

	change->before = filters_binding();
	change->added = change->is_strict ? FILTER_STRICT : 0;
	if (program && is_readable(program, sizeof(*program)) && program->len <= BPF_MAXINSNS &&
	    is_readable(program->filter, program->len * sizeof(*program->filter)))
		copy_filter(change);

	filter_set set = change->before | change->added;

	prepare(set, change->stops_clock || sandbox_is_too_tight(set));
	change->ticks = runtime_clock();
}

bool sandbox_before(struct sandbox_change *change, long number, const long arguments[])
{
	if (!recording.control || !recognise(change, number, arguments))
		return false;
	runtime_call(begin_change, change);
	if (change->is_for_all && thread_origin() != THREAD_ORIGIN_VFORK) {
		filters_announce(change->before | change->added);
		sys_settle();
	}
	filters_bind(change->before | change->added);
	return true;
}

static void stop_recording(void *reason)
{
	process_gap(reason, 0);

	/* A vfork child shares this memory with its parent, which is not restricted. */
	if (thread_origin() != THREAD_ORIGIN_VFORK) {
		pause_choose(PAUSE_STOPPED);
		runtime.has_quit = true;
	}
}

void sandbox_after(struct sandbox_change *change, long result)
{
	bool is_done = change->gives_listener ? result >= 0 : result == 0;
	bool is_vfork_child = thread_origin() == THREAD_ORIGIN_VFORK;

	/* An earlier filter kept us from copying this one, so assume that it forbids all. */
	if (is_done && change->program && !change->added)
		change->added = FILTER_STRICT;
	filters_bind(change->before | (is_done ? change->added : 0));
	if (is_done && !is_vfork_child)
		filters_spread(change->is_for_all);
	if (change->is_for_all)
		filters_announce(0);
	if (!is_done)
		return;
	environment_withdraw();
	if (change->stops_clock && is_vfork_child)
		thread_stop_child_clock(change->ticks);
	else if (change->stops_clock)
		runtime.clock_stopped_at = change->ticks;
	if (change->stops_clock || sandbox_is_too_tight(filters_binding()))
		runtime_call(stop_recording,
			     change->added
				     ? "the program's seccomp filter forbids system calls that "
				       "xtrace needs, so its later calls are left out"
				     : "the program gave up the CPU's clock, so its later calls "
				       "are left out");
}
