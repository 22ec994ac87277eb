#include "libmcount/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "arch/clock.h"
#include "libmcount/exec.h"
#include "libmcount/fork.h"
#include "libmcount/lookup.h"
#include "libmcount/process.h"
#include "libmcount/python/python.h"
#include "libmcount/thread.h"
#include "utils/format/layout.h"

#define SIGNAL_BIT(number) (1ul << ((number)-1))

/* The kernel kills a program that faults with the signal blocked, whatever its handler. */
#define FAULT_SIGNALS                                                                              \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) |      \
	 SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

/* Room that a file's name needs after the folder's. */
#define FILE_NAME_ROOM 32

struct runtime runtime;

static int (*vdso_clock)(clockid_t, struct timespec *);

struct call {
	void (*function)(void *);
	void *argument;
};

static void call_keeping_errno(void *argument)
{
	const struct call *call = argument;
	int saved = errno;

	call->function(call->argument);
	errno = saved;
}

void runtime_call(void (*function)(void *), void *argument)
{
	struct call call = { function, argument };
	unsigned long blocked = ~FAULT_SIGNALS, previous = 0;

	if (thread_is_muted()) {
		function(argument);
		return;
	}
	sys(rt_sigprocmask, SIG_BLOCK, &blocked, &previous, sizeof(blocked));
	thread_mute();
	arch_call_preserving(call_keeping_errno, &call);
	thread_unmute();
	sys(rt_sigprocmask, SIG_SETMASK, &previous, NULL, sizeof(previous));
}

uint64_t runtime_clock(void)
{
	struct timespec now = { 0 };

	if (runtime.control->clock == CLOCK_SOURCE_COUNTER)
		return arch_ticks();
	if (vdso_clock)
		vdso_clock(CLOCK_MONOTONIC, &now);
	else
		sys(clock_gettime, CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

/* snprintf is not safe in a signal handler, where a thread's first event may happen. */
void runtime_path(char *path, uint32_t number, const char *suffix)
{
	char digits[10];
	size_t count = 0;
	char *at = stpcpy(path, runtime.folder);

	*at++ = '/';
	for (; number; number /= 10)
		digits[count++] = (char)('0' + number % 10);
	while (count)
		*at++ = digits[--count];
	stpcpy(at, suffix);
}

int runtime_open(uint32_t number, const char *suffix, int flags)
{
	char path[PATH_MAX];

	runtime_path(path, number, suffix);
	return (int)sys(openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC | flags, 0600);
}

void runtime_ring_doorbell(void)
{
	atomic_fetch_add(&runtime.control->doorbell, 1);
	sys(futex, &runtime.control->doorbell, FUTEX_WAKE, 1);
}

uint32_t runtime_new_function(void)
{
	if (atomic_load(&runtime.control->functions) < EVENT_MAX_ID) {
		uint32_t id = atomic_fetch_add(&runtime.control->functions, 1) + 1;

		if (id <= EVENT_MAX_ID)
			return id;
	}
	process_gap("there are too many distinct functions; later ones are left out", 0);
	return 0;
}

static struct control *map_control(void)
{
	/* Not getenv: bash has its own, which does not work before its main. */
	const char *folder = exec_variable(environ, LAYOUT_ENVIRONMENT "=");
	char path[PATH_MAX];
	struct control *control = NULL;
	size_t size = 0;

	if (!folder || strlen(folder) >= PATH_MAX - FILE_NAME_ROOM)
		return NULL;
	stpcpy(runtime.folder, folder);
	runtime_path(path, 0, LAYOUT_CONTROL);
	if (sys_map_path(path, PROT_READ | PROT_WRITE, (void **)&control, &size) < 0)
		return NULL;
	if (size > sizeof(*control) && control->magic == CONTROL_MAGIC)
		return control;
	sys(munmap, control, size);
	return NULL;
}

static void start(void *unused)
{
	struct control *control = map_control();

	(void)unused;
	if (!control)
		return;
	vdso_clock = lookup_anywhere(ARCH_VDSO_CLOCK);
	runtime.filtering = control->rule.has_only || control->rule.max_depth ||
			    control_string(control, CONTROL_NOT, NULL);
	thread_setup();
	fork_setup();
	runtime.control = control;
	process_setup();
}

bool runtime_start(void)
{
	static atomic_bool started;

	/* environ is unset only while the loader still runs resolvers and preinit functions. */
	if (!atomic_load_explicit(&started, memory_order_relaxed) && environ &&
	    !atomic_exchange(&started, true))
		runtime_call(start, NULL);
	return runtime.control != NULL;
}

__attribute__((constructor)) static void on_load(void)
{
	exec_setup();
	if (runtime_start())
		python_look();
}

__attribute__((destructor)) static void on_unload(void)
{
	if (runtime.control)
		process_note_exit();
}

/* Without this, a program built with gcc's AddressSanitizer refuses to run after any preload. */
EXPORT const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
