/*
 * Runs a command under ptrace, and makes system calls fail if they come from xtrace's runtime.
 *
 *     inject LOG CALL FIRST LAST COMMAND...
 *
 * The runtime's calls of each name are counted from 1, across all processes. Those named CALL fail
 * from the FIRST to the LAST; "all" stands for every name, under one count. LOG gets a line for
 * each call: its name, and "failed" if it was made to. The exit status is the command's.
 */
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define NO_PTRACE 77
#define MAX_PLACES 4096
#define SYSCALL_STOP (SIGTRAP | 0x80)

#define CALL(name, error)                                                                          \
	{                                                                                          \
#name, SYS_##name, error                                                           \
	}

/* An error of 0 marks a call that cannot fail, or is the program's own. Any other fails too. */
static const struct call {
	const char *name;
	unsigned long long number;
	unsigned error;
} calls[] = {
	CALL(clock_gettime, 0),
	CALL(exit, 0),
	CALL(exit_group, 0),
	CALL(getpid, 0),
	CALL(getppid, 0),
	CALL(gettid, 0),
	CALL(rt_sigprocmask, 0),
	CALL(sched_yield, 0),
	CALL(clone, EAGAIN),
	CALL(close, EIO),
	CALL(execve, ENOMEM),
	CALL(flock, ENOLCK),
	CALL(fstat, EIO),
	CALL(futex, ENOSYS),
	CALL(lseek, EIO),
	CALL(madvise, EINVAL),
	CALL(mmap, ENOMEM),
	CALL(mprotect, ENOMEM),
	CALL(munmap, ENOMEM),
	CALL(nanosleep, EINTR),
	CALL(newfstatat, EIO),
	CALL(openat, ENFILE),
	CALL(prctl, EPERM),
	CALL(prlimit64, EPERM),
	CALL(pwrite64, ENOSPC),
	CALL(read, EIO),
	CALL(readlinkat, ENOENT),
	CALL(rseq, ENOSYS),
	CALL(rt_sigaction, EINVAL),
	CALL(unlinkat, EIO),
	CALL(wait4, ECHILD),
#ifdef SYS_vfork
	CALL(vfork, 0),
#endif
};

struct plan {
	FILE *log;
	const char *name;
	long first;
	long last;
	long count;
};

static const struct call *find_call(unsigned long long number)
{
	static const struct call other = { "other", 0, EPERM };

	for (size_t i = 0; i < sizeof(calls) / sizeof(calls[0]); i++)
		if (calls[i].number == number)
			return &calls[i];
	return &other;
}

static bool is_mapped_from_runtime(pid_t thread, unsigned long long address)
{
	char line[8192];
	bool found = false;

	snprintf(line, sizeof(line), "/proc/%d/maps", thread);

	FILE *maps = fopen(line, "r");

	while (maps && !found && fgets(line, sizeof(line), maps)) {
		char *dash;

		found = strtoull(line, &dash, 16) <= address &&
			address < strtoull(dash + 1, NULL, 16) && strstr(line, "/libmcount.so");
	}
	if (maps)
		fclose(maps);
	return found;
}

static bool is_in_runtime(pid_t thread, unsigned long long address)
{
	static struct place {
		pid_t thread;
		unsigned long long address;
		bool in_runtime;
	} places[MAX_PLACES];
	struct place *place = &places[address % MAX_PLACES];

	if (place->thread != thread || place->address != address)
		*place = (struct place){ thread, address, is_mapped_from_runtime(thread, address) };
	return place->in_runtime;
}

/* The kernel skips call number -1, and leaves the result that it finds. */
static void fail_call(pid_t thread, unsigned error)
{
	struct user_regs_struct registers;
	struct iovec all = { &registers, sizeof(registers) };

	ptrace(PTRACE_GETREGSET, thread, (long)NT_PRSTATUS, &all);
#ifdef __aarch64__
	int none = -1;

	ptrace(PTRACE_SETREGSET, thread, (long)NT_ARM_SYSTEM_CALL,
	       &(struct iovec){ &none, sizeof(none) });
	registers.regs[0] = -(long)error;
#else
	registers.orig_rax = -1ull;
	registers.rax = -(long)error;
#endif
	ptrace(PTRACE_SETREGSET, thread, (long)NT_PRSTATUS, &all);
}

static void on_system_call(struct plan *plan, pid_t thread)
{
	struct __ptrace_syscall_info info = { 0 };

	if (ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof(info), &info) < 0 ||
	    info.op != PTRACE_SYSCALL_INFO_ENTRY)
		return;

	const struct call *call = find_call(info.entry.nr);

	if (!call->error || !is_in_runtime(thread, info.instruction_pointer))
		return;

	bool counts = strcmp(plan->name, call->name) == 0 || strcmp(plan->name, "all") == 0;
	bool fails = counts && ++plan->count >= plan->first && plan->count <= plan->last;

	fprintf(plan->log, "%s%s\n", call->name, fails ? " failed" : "");
	if (fails)
		fail_call(thread, call->error);
}

static int follow(struct plan *plan, pid_t child)
{
	int status, result = 1;

	for (pid_t thread; (thread = waitpid(-1, &status, __WALL)) > 0;) {
		if (!WIFSTOPPED(status)) {
			if (thread == child)
				result = WIFEXITED(status) ? WEXITSTATUS(status)
							   : 128 + WTERMSIG(status);
			continue;
		}

		long number = WSTOPSIG(status);

		if (number == SYSCALL_STOP)
			on_system_call(plan, thread);
		if (number == SYSCALL_STOP || number == SIGTRAP || number == SIGSTOP)
			number = 0;
		ptrace(PTRACE_SYSCALL, thread, NULL, number);
	}
	return result;
}

int main(int argc, char **argv)
{
	if (argc < 6)
		return 2;

	struct plan plan = { fopen(argv[1], "we"), argv[2], strtol(argv[3], NULL, 10),
			     strtol(argv[4], NULL, 10), 0 };
	pid_t child = fork();
	int status;

	if (child == 0) {
		if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0)
			_exit(NO_PTRACE);
		execv(argv[5], argv + 5);
		_exit(127);
	}
	if (!plan.log || waitpid(child, &status, 0) != child)
		return 2;
	if (!WIFSTOPPED(status))
		return WEXITSTATUS(status);
	ptrace(PTRACE_SETOPTIONS, child, NULL,
	       (long)(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
		      PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL));
	ptrace(PTRACE_SYSCALL, child, NULL, NULL);
	return follow(&plan, child);
}
