/* libc's syscall(), through which programs make the system calls that libc has no function for. */
#include <errno.h>
#include <stdarg.h>
#include <unistd.h>

#include "libmcount/lookup.h"
#include "libmcount/rseq.h"

#define MAX_ARGUMENTS 6

static void *next_syscall;

__attribute__((constructor)) static void find_next(void)
{
	lookup_next(&next_syscall, "syscall");
}

EXPORT long syscall(long number, ...)
{
	long words[MAX_ARGUMENTS];
	va_list rest;

	va_start(rest, number);
	for (size_t i = 0; i < MAX_ARGUMENTS; i++)
		words[i] = va_arg(rest, long);
	va_end(rest);
	if (number != SYS_rseq)
		return ((typeof(syscall) *)lookup_next(&next_syscall, "syscall"))(
			number, words[0], words[1], words[2], words[3], words[4], words[5]);

	long result = rseq_for_program((struct rseq *)words[0], (uint32_t)words[1], (int)words[2],
				       (uint32_t)words[3]);

	if (result < 0)
		errno = (int)-result;
	return result < 0 ? -1 : result;
}
