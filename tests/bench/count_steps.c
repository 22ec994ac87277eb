/*
 * Usage: count_steps COMMAND...
 * Prints how many instructions the command runs between each SIGUSR1 and the next SIGUSR2 that it
 * sends itself. It gets neither signal.
 */
#include <linux/rseq.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

/* PTRACE_GET_RSEQ_CONFIGURATION, from Linux 5.13, and the start of its answer. */
#define GET_RSEQ 0x420f

struct configuration {
	uint64_t area;
	uint64_t rest[2];
};

/* The kernel would restart a sequence at every step. */
static void forget_sequence(pid_t child)
{
	struct configuration rseq = { 0 };

	if (ptrace(GET_RSEQ, child, sizeof(rseq), &rseq) > 0 && rseq.area)
		ptrace(PTRACE_POKEDATA, child, rseq.area + offsetof(struct rseq, rseq_cs), 0L);
}

/* A step is quicker on one core, and so fewer of the tracer's periodic slow paths fall in a count.
 */
static void stay_on_this_core(void)
{
	cpu_set_t cores;

	CPU_ZERO(&cores);
	CPU_SET(sched_getcpu(), &cores);
	sched_setaffinity(0, sizeof(cores), &cores);
}

int main(int count, char **words)
{
	stay_on_this_core();

	pid_t child = count > 1 ? fork() : -1;
	long steps = -1;
	int status = -1;

	if (child == 0) {
		ptrace(PTRACE_TRACEME, 0, 0L, 0L);
		execvp(words[1], words + 1);
		_exit(127);
	}
	while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
		long signal = WSTOPSIG(status);

		if (signal == SIGUSR2)
			printf("%ld\n", steps);
		steps = signal == SIGUSR1 ? 0 : signal == SIGUSR2 || steps < 0 ? -1 : steps + 1;
		if (signal == SIGUSR1 || signal == SIGUSR2 || signal == SIGTRAP)
			signal = 0;
		forget_sequence(child);
		ptrace(steps < 0 ? PTRACE_CONT : PTRACE_SINGLESTEP, child, 0L, signal);
	}
	return status != 0;
}
