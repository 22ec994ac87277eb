/*
 * System calls and files for the runtime. They go straight to the kernel, since the program may
 * have replaced libc's wrappers, and they return -errno on failure. A call that the program's own
 * seccomp filter forbids is not made, and gives -EPERM.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

#include "arch/runtime.h"
#include "utils/macros.h"

#define EXPORT __attribute__((visibility("default")))
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)

/* sys(read, fd, buffer, size) */
#define sys(...) SYS_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYS_PADDED(name, a, b, c, d, e, f, ...)                                                    \
	sys_call(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

long sys_call(long number, long a, long b, long c, long d, long e, long f);

/*
 * A thread may find a system call allowed just before another installs a filter for all threads. So
 * the "stretch" from each such test to the end of its call is counted, from sys_setup() on. Before
 * a filter is installed, sys_settle() waits for the stretches that have begun.
 */
void sys_setup(void);
atomic_int *sys_begin_stretch(void);
void sys_end_stretch(atomic_int *count);
void sys_settle(void);

/* Whether the filters allow a call with all arguments 0. For calls that libc will make for us. */
bool sys_is_allowed(long number);

/* Runs function(argument) in a clone with CLONE_VM and `flags`. Returns its pid or -errno. */
long sys_clone(long flags, void *stack_top, int (*function)(void *), void *argument);

/* Writes a number in decimal, without a NUL, and returns the end. Safe in a signal handler. */
char *sys_put_number(char *at, uint32_t number);

/* Zeroed private memory, committed as it is touched. NULL on failure. */
void *sys_map(size_t size);

/* Maps `size` bytes of a file, shared and writable, and keeps them from forked children. */
long sys_map_file(int fd, size_t size, void **memory);

/* Maps all of a file, and closes it. A negative `fd` is returned as it is. */
long sys_map_whole(long fd, int protection, void **memory, size_t *size);

/* Gives [from, to) of a file its disk blocks, so that a store to its mapping cannot fault. */
long sys_allocate(int fd, size_t from, size_t to);

long sys_write_at(int fd, const void *data, size_t size, uint64_t offset);

/* Reads up to `size` bytes from the start of a file, and returns how many. */
long sys_read_path(const char *path, char *buffer, size_t size);

/* The same with a NUL after them. On failure the text is empty. */
size_t sys_read_text(const char *path, char *text, size_t size);

/* Calls `visit` with each name in a folder that is a number, such as the pids in /proc. */
void sys_each_number(const char *folder, void (*visit)(int number, void *argument), void *argument);

/* In nanoseconds; 0 if there is no such clock. */
uint64_t sys_read_clock(int clock);

/* Whether the aligned word at an address can be read. */
bool sys_is_readable(const void *address);

/* Set while xtrace has borrowed the thread, whose own sleep must keep its deadline. */
extern THREAD_LOCAL bool sys_is_borrowed __attribute__((visibility("hidden")));

/* Sleeps, or spins for roughly as long if a filter forbids sleeping. */
void sys_sleep(long microseconds);
