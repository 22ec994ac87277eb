#include "utils/record/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/format/layout.h"
#include "utils/record/relay.h"

/* Where any xtrace keeps its runtime, or a link to it. */
#define ANY_RUNTIME "*/xtrace*/libmcount*.so"

/* For the signal handler. */
static _Atomic uint32_t *doorbell;

static void on_child(int number UNUSED)
{
	atomic_fetch_add(doorbell, 1);
}

/* The runtime of an xtrace that is recording this one would record each call a second time. */
static void set_environment(const struct launch *launch)
{
	const char *inherited = getenv("LD_PRELOAD");
	AUTO_FREE char *others = memory_string(inherited ? inherited : "");
	AUTO_FREE char *preload = memory_string(launch->runtime);
	char *rest;

	for (char *at = strtok_r(others, ": ", &rest); at; at = strtok_r(NULL, ": ", &rest))
		if (fnmatch(ANY_RUNTIME, at, 0) != 0)
			memory_replace(&preload, memory_format("%s:%s", preload, at));
	setenv("LD_PRELOAD", preload, 1);
	setenv(LAYOUT_ENVIRONMENT, launch->run_folder, 1);
	setenv(LAYOUT_KEY, launch->key, 1);
	unsetenv(LAYOUT_STATE);
}

static _Noreturn void run_program(const struct launch *launch, int report)
{
	set_environment(launch);
	execvp(launch->command->path, (char *const *)launch->command->words.items);

	int cause = errno;

	_exit(write(report, &cause, sizeof(cause)) < 0 ? STATUS_FAILED : STATUS_CANNOT_RUN);
}

int launch_start(struct launch *launch, struct error *error)
{
	struct sigaction action = { .sa_handler = on_child, .sa_flags = SA_RESTART }, original;
	sigset_t all, mask;
	int report[2], cause = 0;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, report) != 0) {
		error_set(error, "cannot make a socket: %s", strerror(errno));
		return STATUS_FAILED;
	}
	doorbell = launch->doorbell;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &mask);
	sigaction(SIGCHLD, &action, &original);
	launch->pid = fork();
	if (launch->pid == 0) {
		/* Before the relay begins, a signal to the group would arrive twice. */
		close(report[0]);
		recv(report[1], &cause, sizeof(cause), 0);
		sigaction(SIGCHLD, &original, NULL);
		sigprocmask(SIG_SETMASK, &mask, NULL);
		run_program(launch, report[1]);
	}
	if (launch->pid < 0)
		cause = errno;
	close(report[1]);
	if (!cause) {
		relay_begin(launch->pid);
		launch->on_fork(launch->context, launch->pid);
	}
	shutdown(report[0], SHUT_WR);
	signal(SIGXFSZ, SIG_IGN);

	/* What is blocked for the program is still to reach it. */
	sigemptyset(&mask);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	if (!cause && read(report[0], &cause, sizeof(cause)) > 0)
		waitpid(launch->pid, NULL, 0);
	close(report[0]);
	if (!cause)
		return 0;
	relay_end();
	signal(SIGCHLD, SIG_DFL);
	return command_failure(launch->command->words.items[0], cause, error);
}

/* The recorder's own descriptors are those that close on exec. */
void launch_close_inherited(void)
{
	AUTO_FREE number_array fds = file_list_numbered("/proc/self/fd", "");

	array_for_each(fd, &fds)
		if (*fd > STDERR_FILENO && fcntl((int)*fd, F_GETFD) == 0)
			close((int)*fd);
}

void launch_step_aside(bool keep_stdout)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	struct rlimit limit;

	if (null >= 0) {
		dup2(null, STDIN_FILENO);
		if (!keep_stdout)
			dup2(null, STDOUT_FILENO);
		close(null);
	}
	launch_close_inherited();

	/* Every binary with traced functions takes one. */
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

/*
 * Process 1 and a subreaper are given orphans, and any process keeps its children through exec.
 * Those are all the main thread's. The children of other threads are theirs to wait for.
 */
static void reap_others(const struct launch *launch)
{
	for (;;) {
		siginfo_t info = { 0 };

		if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD) != 0 ||
		    !info.si_pid || info.si_pid == launch->pid)
			return;
		relay_reap(info.si_pid);
	}
}

bool launch_has_ended(const struct launch *launch, int *status)
{
	reap_others(launch);
	if (waitpid(launch->pid, status, WNOHANG | WUNTRACED) != launch->pid)
		return false;
	if (WIFSTOPPED(*status)) {
		relay_stop(WSTOPSIG(*status));
		return false;
	}
	relay_end();
	signal(SIGCHLD, SIG_DFL);
	return true;
}

int launch_end_like(int status)
{
	if (!WIFSIGNALED(status))
		return WEXITSTATUS(status);

	sigset_t only;

	/* The limit alone does not stop a core that is piped to a program. */
	prctl(PR_SET_DUMPABLE, 0);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	signal(WTERMSIG(status), SIG_DFL);
	sigemptyset(&only);
	sigaddset(&only, WTERMSIG(status));
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	raise(WTERMSIG(status));
	return 128 + WTERMSIG(status);
}
