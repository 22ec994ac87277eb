/* Wrappers that start and join threads, wait for children, sleep, and await or send signals. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "libmcount/core/sync.h"
#include "libmcount/features/waits/bind.h"

/* clang-format off */
#define WRAPPED(X) \
	X(pthread_create) X(pthread_join) X(pthread_timedjoin_np) X(wait) X(waitpid) X(wait3) \
	X(wait4) X(waitid) X(pclose) X(nanosleep) X(clock_nanosleep) X(usleep) X(sleep) X(pause) \
	X(sigsuspend) X(sigwait) X(sigwaitinfo) X(sigtimedwait) X(sched_yield) X(kill)
/* clang-format on */

WRAPPED(WRAPPER_REAL)

struct start {
	void *(*function)(void *);
	void *argument;
	uint64_t number;
};

static void *run_thread(void *page)
{
	struct start start = *(struct start *)page;

	sys(munmap, page, sizeof(start));
	sync_begin_thread(start.number);
	return start.function(start.argument);
}

/* Avoids malloc, because free() would create an arena for a thread that may never need one. */
static int on_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			     void *(*function)(void *), void *argument)
{
	struct start *start = sync_is_wanted() ? sys_map(sizeof(*start)) : NULL;

	if (!start)
		return real_pthread_create(thread, attributes, function, argument);
	*start = (struct start){ function, argument, sync_next_number() };
	sync_tell(SYNC_START_THREAD, start->number);

	int error = real_pthread_create(thread, attributes, run_thread, start);

	if (error)
		sys(munmap, start, sizeof(*start));
	return error;
}

WRAPPER(int, pthread_join, sync_block(CAUSE_JOIN, (uintptr_t)thread),
	sync_wake(sync_outcome_of(result), 0), (pthread_t thread, void **value), (thread, value))
WRAPPER(int, pthread_timedjoin_np, sync_block(CAUSE_JOIN, (uintptr_t)thread),
	sync_wake(sync_outcome_of(result), 0),
	(pthread_t thread, void **value, const struct timespec *end), (thread, value, end))

static void after_child(pid_t pid)
{
	sync_wake(pid > 0 ? OUTCOME_DONE
		  : pid	  ? OUTCOME_FAILED
			  : OUTCOME_TIMED_OUT,
		  pid > 0 ? (uint64_t)pid : 0);
}

WRAPPER(pid_t, wait, sync_block(CAUSE_CHILD, 0), after_child(result), (int *status), (status))
WRAPPER(pid_t, waitpid, sync_block(CAUSE_CHILD, 0), after_child(result),
	(pid_t pid, int *status, int options), (pid, status, options))
WRAPPER(pid_t, wait3, sync_block(CAUSE_CHILD, 0), after_child(result),
	(int *status, int options, struct rusage *usage), (status, options, usage))
WRAPPER(pid_t, wait4, sync_block(CAUSE_CHILD, 0), after_child(result),
	(pid_t pid, int *status, int options, struct rusage *usage), (pid, status, options, usage))
WRAPPER(int, pclose, sync_block(CAUSE_CHILD, 0), sync_wake(OUTCOME_DONE, 0), (FILE * stream),
	(stream))

static int on_waitid(idtype_t type, id_t id, siginfo_t *information, int options)
{
	sync_block(CAUSE_CHILD, 0);

	int result = real_waitid(type, id, information, options);

	after_child(result ? -1 : information ? information->si_pid : 0);
	return result;
}

WRAPPER(int, nanosleep, sync_block(CAUSE_SLEEP, 0), sync_wake(OUTCOME_DONE, 0),
	(const struct timespec *time, struct timespec *left), (time, left))
WRAPPER(int, clock_nanosleep, sync_block(CAUSE_SLEEP, 0), sync_wake(OUTCOME_DONE, 0),
	(clockid_t clock, int flags, const struct timespec *time, struct timespec *left),
	(clock, flags, time, left))
WRAPPER(int, usleep, sync_block(CAUSE_SLEEP, 0), sync_wake(OUTCOME_DONE, 0), (useconds_t time),
	(time))
WRAPPER(unsigned, sleep, sync_block(CAUSE_SLEEP, 0), sync_wake(OUTCOME_DONE, 0), (unsigned time),
	(time))
WRAPPER(int, pause, sync_block(CAUSE_SIGNAL, 0), sync_wake(OUTCOME_DONE, 0), (void), ())
WRAPPER(int, sigsuspend, sync_block(CAUSE_SIGNAL, 0), sync_wake(OUTCOME_DONE, 0),
	(const sigset_t *mask), (mask))
WRAPPER(int, sigwait, sync_block(CAUSE_SIGNAL, 0), sync_wake(OUTCOME_DONE, 0),
	(const sigset_t *wanted, int *number), (wanted, number))
WRAPPER(int, sigwaitinfo, sync_block(CAUSE_SIGNAL, 0), sync_wake(OUTCOME_DONE, 0),
	(const sigset_t *wanted, siginfo_t *information), (wanted, information))
WRAPPER(int, sigtimedwait, sync_block(CAUSE_SIGNAL, 0), sync_wake(OUTCOME_DONE, 0),
	(const sigset_t *wanted, siginfo_t *information, const struct timespec *time),
	(wanted, information, time))

static int on_sched_yield(void)
{
	sync_yield();
	return real_sched_yield();
}

static int on_kill(pid_t pid, int number)
{
	if (pid > 0 && number)
		sync_tell(SYNC_KILL, (uint64_t)pid);
	return real_kill(pid, number);
}

const struct wrapper thread_wrappers[] = { WRAPPED(WRAPPER_ROW){ 0 } };
