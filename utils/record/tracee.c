#include "utils/record/tracee.h"

#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/record/header.h"

#define SECOND 1000000000
#define MILLISECOND 1000000

/* The lock word of a glibc mutex that has waiters. */
#define MUTEX_CONTENDED 2

/* The field of /proc/PID/stat that has the CPU, counted from the one after the name. */
#define STAT_CPU 37

/* How much of a stack is searched for signal frames. */
#define HANDLER_STACK 32768

/* These fail with EINTR after any stop, and have their timeout in this argument. */
static const struct timed_call {
	long number;
	int argument;
	bool is_timespec; /* rather than milliseconds */
} timed_calls[] = {
	{ MACHINE_EPOLL_WAIT, 3, false }, { SYS_epoll_pwait, 3, false },
	{ SYS_epoll_pwait2, 3, true },	  { SYS_rt_sigtimedwait, 2, true },
	{ SYS_semtimedop, 3, true },	  { SYS_io_getevents, 4, true },
};

/* These too, but they have no timeout, or take it from a socket. */
static const long untimed_calls[] = { SYS_semop,   SYS_read,   SYS_readv,   SYS_recvfrom,
				      SYS_recvmsg, SYS_accept, SYS_accept4, SYS_write,
				      SYS_writev,  SYS_sendto, SYS_sendmsg, SYS_recvmmsg };

/* A thread that runs this long without sleeping is taken not to be in a transfer. */
#define WATCHED_RUN (UINT64_C(5) * MILLISECOND)
#define WATCH_POLLS 1000
#define WATCH_MICROSECONDS 50

/* Once these have moved some bytes, a stop makes them return early. */
static const long partial_calls[] = {
	SYS_write,    SYS_writev, SYS_pwritev2, SYS_sendto,   SYS_sendmsg, SYS_sendmmsg,
	SYS_sendfile, SYS_splice, SYS_vmsplice, SYS_recvmmsg, SYS_connect, SYS_io_uring_enter
};

static const struct timed_call *find_timed(long number)
{
	for (size_t i = 0; i < COUNT_OF(timed_calls); i++)
		if (timed_calls[i].number == number)
			return &timed_calls[i];
	return NULL;
}

static bool is_among(const long *numbers, size_t count, long number)
{
	while (count && numbers[count - 1] != number)
		count--;
	return count;
}

/* When the thread last ran, in nanoseconds by the scheduler's clock of its CPU; or 0. */
static uint64_t last_run(pid_t tid)
{
	struct procfs_text sched = procfs_read(tid, "sched");
	const char *line = strstr(sched.text, "\nse.exec_start");
	const char *colon = line ? strchr(line, ':') : NULL;

	return colon ? (uint64_t)(strtod(colon + 1, NULL) * MILLISECOND) : 0;
}

static int last_cpu(pid_t tid)
{
	struct procfs_text stat = procfs_read(tid, "stat");
	const char *at = strrchr(stat.text, ')');

	for (int field = 0; at && field < STAT_CPU; field++)
		at = strchr(at + 1, ' ');
	return at ? (int)strtol(at, NULL, 10) : -1;
}

/*
 * The kernel does not say when a call began, but the thread has not run since. Each CPU has its own
 * clock for that, so this goes to the thread's CPU to read it.
 */
static uint64_t find_sleep_start(pid_t tid)
{
	cpu_set_t allowed, one;
	int cpu = last_cpu(tid);

	if (cpu < 0 || cpu >= CPU_SETSIZE || sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
		return 0;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	if (sched_setaffinity(0, sizeof(one), &one) != 0)
		return 0;

	/* Reading a thread's CPU clock brings the scheduler's up to date. */
	header_read_clock(CLOCK_THREAD_CPUTIME_ID);

	uint64_t own = last_run((pid_t)syscall(SYS_gettid));
	uint64_t now = header_read_clock(CLOCK_MONOTONIC), its = last_run(tid);

	sched_setaffinity(0, sizeof(allowed), &allowed);
	return its && its <= own && last_cpu(tid) == cpu ? now - (own - its) : 0;
}

/* The stop itself counts as one more. */
bool tracee_is_in_same_sleep(const struct tracee *tracee, const struct procfs_text *status)
{
	return procfs_number(status, "voluntary_ctxt_switches") <= tracee->sleeps + 1;
}

/* The call that a thread is asleep in. */
struct call {
	bool is_asleep;
	long number; /* or -1 */
	uint64_t arguments[4];
};

static struct call read_call(pid_t tid)
{
	struct procfs_text line = procfs_read(tid, "syscall");
	char *at;
	long number = strtol(line.text, &at, 10);
	struct call call = { .is_asleep = at > line.text, .number = at > line.text ? number : -1 };

	for (size_t i = 0; i < COUNT_OF(call.arguments); i++)
		call.arguments[i] = strtoull(at, &at, 16);
	return call;
}

static bool would_be_cut_short(const struct call *call)
{
	return (call->number == SYS_recvfrom && (call->arguments[3] & MSG_WAITALL)) ||
	       (call->number == SYS_recvmsg && (call->arguments[2] & MSG_WAITALL)) ||
	       is_among(partial_calls, COUNT_OF(partial_calls), call->number);
}

bool tracee_look(struct tracee *tracee, pid_t tid)
{
	struct procfs_text status = procfs_read(tid, "status");
	struct call call = read_call(tid);
	char state = *procfs_field(&status, "State");

	*tracee = (struct tracee){ .tid = tid,
				   .syscall = call.number,
				   .first_argument = call.arguments[0] };
	tracee->waits_for_mutex = tracee->syscall == SYS_futex &&
				  (call.arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT &&
				  (uint32_t)call.arguments[2] == MUTEX_CONTENDED;
	tracee->sleeps = procfs_number(&status, "voluntary_ctxt_switches");
	if (find_timed(tracee->syscall))
		tracee->asleep_since = find_sleep_start(tid);
	tracee->would_be_cut_short = would_be_cut_short(&call);
	return state && strchr("RSTt", state);
}

static uint64_t count_sleeps(pid_t tid)
{
	struct procfs_text status = procfs_read(tid, "status");

	return procfs_number(&status, "voluntary_ctxt_switches");
}

static uint64_t time_on_cpu(pid_t tid)
{
	return strtoull(procfs_read(tid, "schedstat").text, NULL, 10);
}

bool tracee_is_transferring(pid_t tid)
{
	uint64_t sleeps = count_sleeps(tid), ran = time_on_cpu(tid);

	for (int poll = 0; poll < WATCH_POLLS; poll++) {
		struct call call = read_call(tid);

		if (call.is_asleep)
			return would_be_cut_short(&call);
		if (time_on_cpu(tid) - ran >= WATCHED_RUN && count_sleeps(tid) <= sleeps)
			break;
		usleep(WATCH_MICROSECONDS);
	}
	return false;
}

static uint64_t signal_set(const struct procfs_text *status, const char *key)
{
	return strtoull(procfs_field(status, key), NULL, 16);
}

bool tracee_interrupt(struct tracee *tracee)
{
	if (ptrace(PTRACE_SEIZE, tracee->tid, 0, (long)PTRACE_O_TRACESYSGOOD) != 0)
		return false;
	if (MACHINE_ENDS_CALLS_EARLY) {
		struct procfs_text status = procfs_read(tracee->tid, "status");

		/* No thread can block every signal, so a mask that is not known matches none. */
		tracee->seen_mask = *procfs_field(&status, "SigBlk") ? signal_set(&status, "SigBlk")
								     : UINT64_MAX;
	}
	return ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0) == 0 || errno == ESRCH;
}

bool tracee_handles(pid_t tid, int signal)
{
	if (!signal)
		return false;

	struct procfs_text status = procfs_read(tid, "status");

	return signal_set(&status, "SigCgt") >> (signal - 1) & 1;
}

bool tracee_wait(pid_t tid, int *status)
{
	return TEMP_FAILURE_RETRY(waitpid(tid, status, __WALL)) == tid && WIFSTOPPED(*status);
}

static uint64_t less(uint64_t timeout, uint64_t elapsed)
{
	return timeout - MIN(timeout, elapsed);
}

/*
 * The program's timespec must stay as it is, so a copy goes on the unused stack. Only a signal
 * handler could overwrite it there, and the call then ends anyway.
 */
static void shorten_timespec(struct tracee *tracee, unsigned long long *argument, uint64_t elapsed)
{
	struct timespec time;
	struct iovec own = { &time, sizeof(time) }, its = { (void *)*argument, sizeof(time) };

	if (process_vm_readv(tracee->tid, &own, 1, &its, 1, 0) < 0 || time.tv_sec > INT32_MAX)
		return;

	uint64_t left = less((uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec, elapsed);

	time = (struct timespec){ (time_t)(left / SECOND), (long)(left % SECOND) };
	its.iov_base = (void *)machine_spare_place(&tracee->registers);
	if (process_vm_writev(tracee->tid, &own, 1, &its, 1, 0) > 0)
		*argument = (uintptr_t)its.iov_base;
}

/* Has the kernel start a call again that the stop has made fail, unless a handler is to run. */
static void undo_interruption(struct tracee *tracee)
{
	long number = machine_syscall(&tracee->registers);
	unsigned long long *result = machine_syscall_result(&tracee->registers);
	const struct timed_call *call = find_timed(number);

	if ((long)*result != -EINTR ||
	    !(call || is_among(untimed_calls, COUNT_OF(untimed_calls), number)) ||
	    tracee_handles(tracee->tid, tracee->signal))
		return;
	*result = (unsigned long long)MACHINE_RESTART_UNLESS_HANDLED;
	machine_set_registers(tracee->tid, &tracee->registers);
	if (!call || !tracee->asleep_since)
		return;

	struct procfs_text status = procfs_read(tracee->tid, "status");

	if (!tracee_is_in_same_sleep(tracee, &status))
		return;

	unsigned long long *argument = machine_syscall_argument(&tracee->registers, call->argument);
	uint64_t elapsed = header_read_clock(CLOCK_MONOTONIC) - tracee->asleep_since;

	tracee->asleep_since = 0;
	if (call->is_timespec && *argument)
		shorten_timespec(tracee, argument, elapsed);
	else if (!call->is_timespec && (int)*argument > 0)
		*argument = less((uint32_t)*argument, elapsed / MILLISECOND);
	machine_set_registers(tracee->tid, &tracee->registers);
}

static void note_stop(struct tracee *tracee, int status)
{
	bool is_event = status >> 16 == PTRACE_EVENT_STOP;

	tracee->signal = is_event || WSTOPSIG(status) == MACHINE_CALL_STOP ? 0 : WSTOPSIG(status);
	tracee->is_in_group_stop = is_event && WSTOPSIG(status) != SIGTRAP;
}

bool tracee_enter_call(struct tracee *tracee)
{
	int status = 0;
	int stops = tracee->signal || tracee->is_in_group_stop
			    ? 0
			    : machine_enter_call(tracee->tid, &tracee->registers, &status);

	if (!stops)
		return false;
	tracee->sleeps += (uint64_t)stops;
	tracee->has_ended = !WIFSTOPPED(status);
	if (tracee->has_ended)
		return true;
	note_stop(tracee, status);
	undo_interruption(tracee);

	/* The kernel does not know of a restart that was to happen only if no handler ran. */
	if (machine_will_restart(&tracee->registers) &&
	    tracee_handles(tracee->tid, tracee->signal)) {
		*machine_syscall_result(&tracee->registers) = (unsigned long long)-EINTR;
		machine_set_registers(tracee->tid, &tracee->registers);
	}
	return true;
}

bool tracee_await(struct tracee *tracee)
{
	int status;

	if (!tracee_wait(tracee->tid, &status))
		return false;
	note_stop(tracee, status);
	tracee->has_ended = !machine_get_registers(tracee->tid, &tracee->registers);
	if (!tracee->has_ended && !tracee->is_in_group_stop) {
		machine_find_ended_call(tracee->tid, &tracee->registers, tracee->syscall,
					tracee->first_argument, tracee->seen_mask);
		undo_interruption(tracee);
		tracee_enter_call(tracee);
	}
	if (tracee->has_ended)
		tracee_release(tracee);
	return !tracee->has_ended;
}

/* If the thread was killed meanwhile, its parent hears of that only once we have. */
void tracee_release(struct tracee *tracee)
{
	if (ptrace(PTRACE_DETACH, tracee->tid, 0, (long)tracee->signal) != 0)
		waitpid(tracee->tid, NULL, __WALL | WNOHANG);
}

static bool is_signal_mark(const struct peer *peer, uint64_t word)
{
	const struct peer_mapping *mapping = MACHINE_MARK_CODE_SIZE && peer_object_at(peer, word)
						     ? peer_mapping_at(peer, word)
						     : NULL;
	char code[MACHINE_MARK_CODE_SIZE + 1];
	bool is_code = mapping && mapping->rights[2] == 'x' &&
		       peer_read(peer, word, code, MACHINE_MARK_CODE_SIZE);

	return machine_is_signal_mark(word, is_code ? code : NULL);
}

/* A stack also has the remains of earlier frames. But while a handler runs, its signal is blocked.
 */
size_t tracee_interrupted_pcs(const struct tracee *tracee, const struct peer *peer,
			      const struct procfs_text *status, uint64_t *pcs, size_t room)
{
	uint64_t masked = signal_set(status, "SigBlk") & signal_set(status, "SigCgt");
	uint64_t words[HANDLER_STACK / sizeof(uint64_t)];
	off_t start = (off_t)(machine_sp(&tracee->registers) & -sizeof(*words));
	ssize_t size = masked ? pread(peer->memory, words, sizeof(words), start) : 0;
	ssize_t word_count = size / (ssize_t)sizeof(*words);
	ssize_t distance = MACHINE_SIGNAL_PC / (ssize_t)sizeof(*words);
	size_t count = 0;

	for (ssize_t i = MAX(0, -distance); MAX(i, i + distance) < word_count && count < room; i++)
		if (is_signal_mark(peer, words[i]))
			pcs[count++] = words[i + distance];
	return count;
}
