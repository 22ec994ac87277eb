/* Wrappers that start and join threads, wait for children, sleep, and await or send signals. */
#include <errno.h>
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

static int after_join(int error)
{
	sync_wake(sync_outcome_of(error), 0);
	return error;
}

static int on_pthread_join(pthread_t thread, void **result)
{
	sync_block(CAUSE_JOIN, (uintptr_t)thread);
	return after_join(real_pthread_join(thread, result));
}

static int on_pthread_timedjoin_np(pthread_t thread, void **result, const struct timespec *end)
{
	sync_block(CAUSE_JOIN, (uintptr_t)thread);
	return after_join(real_pthread_timedjoin_np(thread, result, end));
}

static pid_t after_child(pid_t pid)
{
	sync_wake(pid > 0 ? OUTCOME_DONE
		  : pid	  ? OUTCOME_FAILED
			  : OUTCOME_TIMED_OUT,
		  pid > 0 ? (uint64_t)pid : 0);
	return pid;
}

static pid_t on_wait(int *status)
{
	sync_block(CAUSE_CHILD, 0);
	return after_child(real_wait(status));
}

static pid_t on_waitpid(pid_t pid, int *status, int options)
{
	sync_block(CAUSE_CHILD, 0);
	return after_child(real_waitpid(pid, status, options));
}

static pid_t on_wait3(int *status, int options, struct rusage *usage)
{
	sync_block(CAUSE_CHILD, 0);
	return after_child(real_wait3(status, options, usage));
}

static pid_t on_wait4(pid_t pid, int *status, int options, struct rusage *usage)
{
	sync_block(CAUSE_CHILD, 0);
	return after_child(real_wait4(pid, status, options, usage));
}

static int on_waitid(idtype_t type, id_t id, siginfo_t *information, int options)
{
	sync_block(CAUSE_CHILD, 0);

	int result = real_waitid(type, id, information, options);

	after_child(result ? -1 : information ? information->si_pid : 0);
	return result;
}

static int on_pclose(FILE *stream)
{
	sync_block(CAUSE_CHILD, 0);

	int status = real_pclose(stream);

	sync_wake(OUTCOME_DONE, 0);
	return status;
}

static int after_sleep(int result)
{
	sync_wake(OUTCOME_DONE, 0);
	return result;
}

static int on_nanosleep(const struct timespec *time, struct timespec *left)
{
	sync_block(CAUSE_SLEEP, 0);
	return after_sleep(real_nanosleep(time, left));
}

static int on_clock_nanosleep(clockid_t clock, int flags, const struct timespec *time,
			      struct timespec *left)
{
	sync_block(CAUSE_SLEEP, 0);
	return after_sleep(real_clock_nanosleep(clock, flags, time, left));
}

static int on_usleep(useconds_t time)
{
	sync_block(CAUSE_SLEEP, 0);
	return after_sleep(real_usleep(time));
}

static unsigned on_sleep(unsigned time)
{
	sync_block(CAUSE_SLEEP, 0);
	return (unsigned)after_sleep((int)real_sleep(time));
}

static int on_pause(void)
{
	sync_block(CAUSE_SIGNAL, 0);
	return after_sleep(real_pause());
}

static int on_sigsuspend(const sigset_t *mask)
{
	sync_block(CAUSE_SIGNAL, 0);
	return after_sleep(real_sigsuspend(mask));
}

static int on_sigwait(const sigset_t *wanted, int *number)
{
	sync_block(CAUSE_SIGNAL, 0);
	return after_sleep(real_sigwait(wanted, number));
}

static int on_sigwaitinfo(const sigset_t *wanted, siginfo_t *information)
{
	sync_block(CAUSE_SIGNAL, 0);
	return after_sleep(real_sigwaitinfo(wanted, information));
}

static int on_sigtimedwait(const sigset_t *wanted, siginfo_t *information,
			   const struct timespec *time)
{
	sync_block(CAUSE_SIGNAL, 0);
	return after_sleep(real_sigtimedwait(wanted, information, time));
}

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
