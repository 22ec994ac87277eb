#include "libmcount/os/sys.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "arch/valgrind.h"
#include "libmcount/os/filters.h"

/* About how many times a CPU can pause in a microsecond. */
#define PAUSES_PER_US 32

/*
 * sys_settle() gives up after some seconds, because a stretch may be a slow path that waits for the
 * helper, or that a longjmp has left.
 */
#define SETTLE_STEPS 5000
#define SETTLE_STEP_US 1000

/* Threads are spread over cache lines, so that they seldom write to the same one. */
#define LINE_BITS 6
#define LINES (1u << LINE_BITS)

/* Counts the open stretches. sys_settle() sends new ones to the other count, and drains the old. */
static struct line {
	_Alignas(64) atomic_int under_way[2];
} * lines;

static atomic_uint settlings;

void sys_setup(void)
{
	struct line *memory = sys_map(LINES * sizeof(*lines));

	if (memory)
		sys(madvise, memory, LINES * sizeof(*lines), MADV_WIPEONFORK);
	lines = memory;
}

atomic_int *sys_begin_stretch(void)
{
	if (!lines)
		return NULL;

	uint64_t hash = (uintptr_t)arch_thread_pointer() * 0x9e3779b97f4a7c15u;
	atomic_int *count = &lines[hash >> (64 - LINE_BITS)].under_way[settlings % 2];

	++*count;
	return count;
}

void sys_end_stretch(atomic_int *count)
{
	if (count)
		--*count;
}

void sys_settle(void)
{
	unsigned earlier = settlings++ % 2, steps = 0;

	for (size_t i = 0; lines && i < LINES; i++)
		while (lines[i].under_way[earlier] > 0 && steps++ < SETTLE_STEPS)
			sys_sleep(SETTLE_STEP_US);
}

long sys_call(long number, long a, long b, long c, long d, long e, long f)
{
	/* Do not count execve: it runs in a clone that shares the counts, and never returns. */
	atomic_int *stretch = number == SYS_execve ? NULL : sys_begin_stretch();
	filter_set filters = filters_binding();
	long result = -EPERM;

	if (filters_allow(filters, number, (long[]){ a, b, c, d, e, f }))
		result = arch_syscall(number, a, b, c, d, e, f);
	sys_end_stretch(stretch);
	return result;
}

bool sys_is_allowed(long number)
{
	static const long zeros[6];

	return filters_allow(filters_binding(), number, zeros);
}

long sys_clone(long flags, void *stack_top, int (*function)(void *), void *argument)
{
	const long arguments[6] = { CLONE_VM | flags, (long)stack_top };

	if (!filters_allow(filters_binding(), SYS_clone, arguments) || !sys_is_allowed(SYS_exit) ||
	    !sys_is_allowed(SYS_wait4))
		return -EPERM;
	return arch_clone((unsigned long)arguments[0], stack_top, function, argument);
}

char *sys_put_number(char *at, uint32_t number)
{
	char *end = at + 1;

	for (uint32_t rest = number; rest >= 10; rest /= 10)
		end++;
	for (char *digit = end; digit > at; number /= 10)
		*--digit = (char)('0' + number % 10);
	return end;
}

void *sys_map(size_t size)
{
	long memory = sys(mmap, 0, size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	return memory < 0 ? NULL : (void *)memory;
}

long sys_map_file(int fd, size_t size, void **memory)
{
	long address = sys(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (address < 0)
		return address;
	sys(madvise, address, size, MADV_DONTFORK);
	*memory = (void *)address;
	return 0;
}

long sys_map_whole(long fd, int protection, void **memory, size_t *size)
{
	if (fd < 0)
		return fd;

	long length = sys(lseek, fd, 0, SEEK_END);
	long address = length <= 0 ? length : sys(mmap, 0, length, protection, MAP_SHARED, fd, 0);

	sys(close, fd);
	if (address < 0)
		return address;
	*memory = (void *)address;
	*size = (size_t)length;
	return 0;
}

/* A write past RLIMIT_FSIZE would send the program a SIGXFSZ that it did not cause. */
static long check_size_limit(uint64_t end)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

	if (sys(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit) == -EPERM)
		return -EPERM;
	return end > limit.rlim_cur ? -EFBIG : 0;
}

long sys_write_at(int fd, const void *data, size_t size, uint64_t offset)
{
	long result = check_size_limit(offset + size);

	for (size_t done = 0; result >= 0 && done < size; done += (size_t)result) {
		result = sys(pwrite64, fd, (const char *)data + done, size - done, offset + done);
		if (result == 0)
			return -EIO;
	}
	return result < 0 ? result : 0;
}

long sys_allocate(int fd, size_t from, size_t to)
{
	static char zeros[1 << 16];
	long result = 0;

	for (size_t at = from; result == 0 && at < to; at += sizeof(zeros))
		result = sys_write_at(fd, zeros, to - at < sizeof(zeros) ? to - at : sizeof(zeros),
				      at);
	return result;
}

long sys_read_path(const char *path, char *buffer, size_t size)
{
	long fd = sys(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return fd;

	long length = sys(read, fd, buffer, size);

	sys(close, fd);
	return length;
}

size_t sys_read_text(const char *path, char *text, size_t size)
{
	long length = sys_read_path(path, text, size - 1);

	length = length < 0 ? 0 : length;
	text[length] = '\0';
	return (size_t)length;
}

void sys_each_number(const char *folder, void (*visit)(int number, void *argument), void *argument)
{
	long fd = sys(openat, AT_FDCWD, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), size;
	_Alignas(struct dirent64) char entries[4096];

	if (fd < 0)
		return;
	while ((size = sys(getdents64, fd, entries, sizeof(entries))) > 0) {
		for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
			long number = strtol(((struct dirent64 *)(entries + at))->d_name, NULL, 10);

			if (number > 0)
				visit((int)number, argument);
		}
	}
	sys(close, fd);
}

uint64_t sys_read_clock(int clock)
{
	struct timespec time = { 0 };

	sys(clock_gettime, clock, &time);
	return (uint64_t)time.tv_sec * 1000000000u + (uint64_t)time.tv_nsec;
}

/* rt_sigprocmask reads the mask before it rejects a bad operation, so EFAULT tests the address. */
bool sys_is_readable(const void *address)
{
	long word;
	struct iovec to = { &word, sizeof(word) }, from = { (void *)address, sizeof(word) };

	if (!address || (uintptr_t)address % sizeof(long))
		return false;

	/* valgrind complains of the cheaper test below. */
	if (arch_is_under_valgrind())
		return sys(process_vm_readv, sys(getpid), &to, 1, &from, 1) > 0;

	long result = sys(rt_sigprocmask, -1, address, NULL, sizeof(long));

	return result != -EFAULT && result != -EPERM;
}

THREAD_LOCAL bool sys_is_borrowed;

void sys_sleep(long microseconds)
{
	struct timespec time = { .tv_nsec = microseconds * 1000 };

	/* nanosleep makes the kernel forget how to go on with an interrupted call. */
	if (sys_is_borrowed)
		sys(ppoll, NULL, 0, &time, NULL, 0);
	else if (sys(nanosleep, &time, NULL) == -EPERM &&
		 sys(clock_nanosleep, CLOCK_MONOTONIC, 0, &time, NULL) == -EPERM)
		for (long i = 0; i < microseconds * PAUSES_PER_US; i++)
			arch_pause();
}
