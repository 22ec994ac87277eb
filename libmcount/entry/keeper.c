#include "libmcount/entry/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "libmcount/os/lineage.h"

#define STACK_SIZE 16384
#define STREAMS 3
#define STEP_US 50

struct keeper {
	char stack[STACK_SIZE];
	char command_stack[STACK_SIZE];
	long pid;
	bool stays;

	/* These three point into the caller's memory, and are valid only until `has_spawned`. */
	char *const *words;
	char *const *environment;
	const int *streams;

	long result; /* 0, or -errno */
	atomic_bool has_spawned;
};

static int become_command(void *argument)
{
	struct keeper *keeper = argument;
	const unsigned long none = 0;

	/* All lower descriptors are open, so /dev/null gets the number that was just closed. */
	for (int fd = 0; fd < STREAMS; fd++) {
		if (keeper->streams[fd] < 0) {
			sys(close, fd);
			sys(openat, AT_FDCWD, "/dev/null", O_RDWR);
		} else if (keeper->streams[fd] != fd) {
			sys(dup3, keeper->streams[fd], fd, 0);
		}
	}
	sys(rt_sigprocmask, SIG_SETMASK, &none, NULL, sizeof(none));
	keeper->result = sys(execve, keeper->words[0], keeper->words, keeper->environment);
	return 127;
}

/* The program's handlers must not run in the command, which shares its memory until exec. */
static void reset_handlers(void)
{
	static const unsigned long default_action[4];

	for (int number = 1; number < NSIG; number++) {
		unsigned long action[4] = { 0 };

		sys(rt_sigaction, number, NULL, action, sizeof(long));
		if (action[0] && (action[0] != (unsigned long)SIG_IGN || number == SIGCHLD))
			sys(rt_sigaction, number, default_action, NULL, sizeof(long));
	}
}

/* Drops the keeper's folder and descriptors, which would block unmounts and keep pipes open. */
static void let_go(void)
{
	struct rlimit limit = { 0 };

	sys(chdir, "/");
#ifdef SYS_close_range
	if (sys(close_range, 0, ~0u, 0) == 0)
		return;
#endif
	sys(prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
	for (rlim_t fd = 0; fd < limit.rlim_cur; fd++)
		sys(close, fd);
}

/*
 * The keeper shares its stack with the program. If the program drops its privileges, it could
 * regain them through that stack, so allow the keeper only wait4 and exit.
 */
static void confine(void)
{
	static const struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_wait4, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog filter = { COUNT_OF(code), (void *)code };

	sys(prctl, PR_SET_NO_NEW_PRIVS, 1);
	sys(prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

static int keep(void *argument)
{
	struct keeper *keeper = argument;

	sys(setsid);
	sys(prctl, PR_SET_NAME, KEEPER_NAME);
	sys(prctl, PR_SET_CHILD_SUBREAPER, keeper->stays);
	reset_handlers();

	/*
	 * getppid() is 0 if the program has called unshare(CLONE_NEWPID). The keeper is then in the
	 * namespace of the program's children, from which a recorder could not see the program.
	 */
	long pid = sys(getppid) == 0
			   ? -EXDEV
			   : sys_clone(CLONE_VFORK | SIGCHLD, keeper->command_stack + STACK_SIZE,
				       become_command, keeper);

	if (pid < 0)
		keeper->result = pid;
	if (keeper->stays) {
		let_go();
		confine();
	}
	keeper->has_spawned = true;

	/* Not sys(), which reads the storage of a thread that may end before the keeper does. */
	while (arch_syscall(SYS_wait4, -1, 0, 0, 0, 0, 0) > 0)
		continue;
	return 0;
}

static long clone_keeper(struct keeper *keeper)
{
	return sys_clone(keeper->stays ? 0 : CLONE_VFORK, keeper->stack + STACK_SIZE, keep, keeper);
}

static bool has_ended(const struct keeper *keeper)
{
	siginfo_t info = { 0 };

	return sys(waitid, P_PID, keeper->pid, &info, WEXITED | WNOHANG | WNOWAIT | __WCLONE) < 0 ||
	       info.si_pid;
}

int xtrace_keeper_reap_1(struct keeper **handle)
{
	struct keeper *keeper = *handle;

	if (!keeper)
		return true;

	long result = keeper->pid < 0 ? -ECHILD
				      : sys(wait4, keeper->pid, NULL,
					    __WCLONE | (keeper->stays ? WNOHANG : 0), NULL);

	if (result <= 0 && result != -ECHILD)
		return false;
	*handle = NULL;
	sys(munmap, keeper, sizeof(*keeper));
	return true;
}

int xtrace_keeper_start_1(struct keeper **handle, char *const *words, char *const *environment,
			  const int *streams, int stays)
{
	const unsigned long all = ~0ul;
	unsigned long mask = 0;

	if (lineage_next_child_is_init())
		return EXDEV;

	struct keeper *keeper = *handle = sys_map(sizeof(*keeper));

	if (!keeper)
		return ENOMEM;
	keeper->stays = stays;
	keeper->words = words;
	keeper->environment = environment;
	keeper->streams = streams;
	sys(rt_sigprocmask, SIG_BLOCK, &all, &mask, sizeof(all));
	keeper->pid = clone_keeper(keeper);
	while (stays && keeper->pid > 0 && !keeper->has_spawned && !has_ended(keeper))
		sys_sleep(STEP_US);

	long result = keeper->pid < 0 ? keeper->pid : keeper->result;

	xtrace_keeper_reap_1(handle);
	sys(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
	return (int)-result;
}

static atomic_int forks;

static void count_fork(void)
{
	forks++;
}

static void start_counting(void)
{
	pthread_atfork(NULL, NULL, count_fork);
}

int xtrace_fork_depth_1(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, start_counting);
	return forks;
}
