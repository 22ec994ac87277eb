#include "libmcount/entry/syscall.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "libmcount/core/rseq.h"
#include "libmcount/core/thread_names.h"
#include "libmcount/entry/exec.h"
#include "libmcount/entry/sandbox.h"
#include "libmcount/os/lookup.h"

#define SYSCALL_ARGUMENTS 6
#define PRCTL_ARGUMENTS 5

static void *next_syscall, *next_prctl;

/* Looks these up early: the search is unsafe once another thread can load or unload a library. */
__attribute__((constructor)) static void find_next(void)
{
	lookup_next(&next_syscall, "syscall");
	lookup_next(&next_prctl, "prctl");
}

static long call_syscall(long number, const long words[])
{
	return ((typeof(syscall) *)lookup_next(&next_syscall, "syscall"))(
		number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

static long call_prctl(long number UNUSED, const long words[])
{
	return ((typeof(prctl) *)lookup_next(&next_prctl, "prctl"))((int)words[0], words[1],
								    words[2], words[3], words[4]);
}

/* Makes a prctl or seccomp call for the program, and notes any new restriction or thread name. */
static long change_thread(long (*call)(long, const long[]), long number, const long words[])
{
	struct sandbox_change change;
	bool restricts = sandbox_before(&change, number, words);
	long result = call(number, words);

	if (restricts)
		sandbox_after(&change, result);
	if (result == 0 && number == SYS_prctl && (int)words[0] == PR_SET_NAME)
		thread_names_after_renaming(pthread_self(), (const char *)words[1]);
	return result;
}

static long on_syscall(long number, ...)
{
	long words[SYSCALL_ARGUMENTS];
	va_list rest;

	va_start(rest, number);
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		words[i] = va_arg(rest, long);
	va_end(rest);

	/* Compare as int: the kernel reads only the low half, and ctypes passes an int. */
	if ((int)number == SYS_prctl || (int)number == SYS_seccomp)
		return change_thread(call_syscall, (int)number, words);
	if ((int)number == SYS_execve || (int)number == SYS_execveat)
		return exec_system_call((int)number, words);
	if ((int)number != SYS_rseq)
		return call_syscall(number, words);

	long result = rseq_for_program((struct rseq *)words[0], (uint32_t)words[1], (int)words[2],
				       (uint32_t)words[3]);

	if (result < 0)
		errno = (int)-result;
	return result < 0 ? -1 : result;
}

static int on_prctl(int option, ...)
{
	long words[PRCTL_ARGUMENTS] = { option };
	va_list rest;

	va_start(rest, option);
	for (size_t i = 1; i < PRCTL_ARGUMENTS; i++)
		words[i] = va_arg(rest, long);
	va_end(rest);
	return (int)change_thread(call_prctl, SYS_prctl, words);
}

EXPORT long syscall(long number, ...) __attribute__((alias("on_syscall")));
EXPORT int prctl(int option, ...) __attribute__((alias("on_prctl")));

void syscall_cover_libc(void)
{
	lookup_cover_next(&next_syscall, "syscall", on_syscall);
	lookup_cover_next(&next_prctl, "prctl", on_prctl);
}
