#include "utils/record/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/record/group_signal_probe.h"

/* With the real-time ones. The rest cannot be caught, or tell of what xtrace itself has done. */
static const int relayed[] = { SIGHUP,	SIGINT,	 SIGQUIT,   SIGABRT, SIGUSR1, SIGUSR2,
			       SIGPIPE, SIGALRM, SIGTERM,   SIGCONT, SIGTSTP, SIGURG,
			       SIGIO,	SIGPWR,	 SIGVTALRM, SIGPROF, SIGWINCH };

static struct sigaction originals[NSIG];

/* For the signal handler. */
static volatile pid_t program;
static struct group_signal_probe probe;

static bool is_relayed(int number)
{
	for (size_t i = 0; i < COUNT_OF(relayed); i++)
		if (relayed[i] == number)
			return true;
	return number >= SIGRTMIN && number <= SIGRTMAX;
}

static bool is_from_terminal(int number, const siginfo_t *info)
{
	/* A hang-up goes to a session's leader alone. */
	if (number == SIGHUP || number == SIGCONT)
		return info->si_code == SI_KERNEL && getsid(0) != getpid();
	return info->si_code == SI_KERNEL &&
	       (number == SIGINT || number == SIGQUIT || number == SIGTSTP || number == SIGWINCH);
}

/* Untraced, the program would lead xtrace's group, and so would not have left it for its own. */
static bool has_taken_the_job(void)
{
	return getpgrp() == getpid() && getpgid(program) == program;
}

static void relay(int number, const siginfo_t *info)
{
	bool for_group = group_signal_probe_saw(&probe, number) || is_from_terminal(number, info);
	pid_t sender = info->si_code <= 0 ? info->si_pid : 0;

	/* In a container, the program would be process 1 itself, and so get what it sends there. */
	if (sender &&
	    ((sender == program && getpid() != 1) || sender == getpid() || sender == probe.pid))
		return;
	if (for_group && has_taken_the_job() && sender != program)
		kill(-program, number);
	else if (!for_group && info->si_code == SI_QUEUE)
		sigqueue(program, number, info->si_value);
	else if (!for_group)
		kill(program, number);
}

static void on_signal(int number, siginfo_t *info, void *context UNUSED)
{
	int saved = errno;

	if (program)
		relay(number, info);
	errno = saved;
}

void relay_begin(pid_t pid)
{
	struct sigaction action = { .sa_sigaction = on_signal,
				    .sa_flags = SA_SIGINFO | SA_RESTART };

	program = pid;
	group_signal_probe_start(&probe, pid);
	sigfillset(&action.sa_mask);
	for (int number = 1; number < NSIG; number++)
		if (is_relayed(number))
			sigaction(number, &action, &originals[number]);
}

static sigset_t block_all(void)
{
	sigset_t all, mask;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &mask);
	return mask;
}

/* If xtrace is in the foreground, so should a program be that has taken the job. */
static bool hand_over_terminal(void)
{
	AUTO_CLOSE int terminal = has_taken_the_job() ? open("/dev/tty", O_RDWR | O_CLOEXEC) : -1;

	return terminal >= 0 && tcgetpgrp(terminal) == getpgrp() &&
	       tcsetpgrp(terminal, program) == 0;
}

static void stop_self(int number)
{
	struct sigaction previous;
	sigset_t only;

	sigemptyset(&only);
	sigaddset(&only, number);
	sigaction(number, &(struct sigaction){ .sa_handler = SIG_DFL }, &previous);
	raise(number);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	sigprocmask(SIG_BLOCK, &only, NULL);
	if (number != SIGSTOP)
		sigaction(number, &previous, NULL);
}

void relay_stop(int number)
{
	sigset_t mask = block_all(), pending;

	sigpending(&pending);
	if ((number == SIGTTIN || number == SIGTTOU) && hand_over_terminal()) {
		kill(-program, SIGCONT);
	} else if (probe.pid && !sigismember(&pending, SIGCONT)) {
		group_signal_probe_watch(&probe, true);
		stop_self(number);
		group_signal_probe_watch(&probe, false);
	}
	sigprocmask(SIG_SETMASK, &mask, NULL);
}

void relay_reap(pid_t child)
{
	sigset_t mask = block_all();

	if (child == probe.pid)
		group_signal_probe_end(&probe);
	else
		waitpid(child, NULL, WNOHANG);
	sigprocmask(SIG_SETMASK, &mask, NULL);
}

void relay_end(void)
{
	sigset_t mask = block_all();

	program = 0;
	group_signal_probe_end(&probe);
	sigprocmask(SIG_SETMASK, &mask, NULL);
}

void relay_restore(void)
{
	for (int number = 1; number < NSIG; number++)
		if (is_relayed(number))
			sigaction(number, &originals[number], NULL);
}
