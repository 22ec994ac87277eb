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
#include "libmcount/attach.h"
#include "libmcount/broker.h"
#include "libmcount/descriptor.h"
#include "libmcount/environment.h"
#include "libmcount/exec.h"
#include "libmcount/fork.h"
#include "libmcount/jump.h"
#include "libmcount/loader.h"
#include "libmcount/lookup.h"
#include "libmcount/patch/patch.h"
#include "libmcount/pause.h"
#include "libmcount/process.h"
#include "libmcount/python/evaluator.h"
#include "libmcount/run_folder.h"
#include "libmcount/sandbox/filters.h"
#include "libmcount/sync/sync.h"
#include "libmcount/syscall.h"
#include "libmcount/thread_names.h"
#include "utils/format/layout.h"

#define SIGNAL_BIT(number) (1ul << ((number)-1))

/* The kernel kills a program that faults with the signal blocked, whatever its handler. */
#define FAULT_SIGNALS                                                                              \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) |      \
	 SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

struct runtime runtime;

static size_t control_size;
static atomic_bool has_started;
static bool has_missed_calls; /* before it could start */
static void (*next_exit)(int);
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

	/* The runtime may have called a patched function, whose hook has not aligned the stack. */
	if (thread_is_muted()) {
		arch_call_preserving(call_keeping_errno, &call);
		return;
	}
	filters_meet_thread();

	/* Signals are held back only if they can be let through again. */
	atomic_int *stretch = sys_begin_stretch();
	const long release[6] = { SIG_SETMASK, (long)&previous, 0, sizeof(previous) };
	bool holds_signals =
		filters_allow(filters_binding(), SYS_rt_sigprocmask, release) &&
		sys(rt_sigprocmask, SIG_BLOCK, &blocked, &previous, sizeof(blocked)) == 0;

	thread_mute();

	bool is_counted = runtime.control && runtime.control->in_process;
	uint64_t began = sync_is_on && runtime.control ? runtime_clock() : 0;

	if (is_counted)
		process_enter_slow_path();
	arch_call_preserving(call_keeping_errno, &call);
	if (is_counted)
		process_leave_slow_path();
	thread_unmute();
	if (holds_signals)
		arch_syscall(SYS_rt_sigprocmask, release[0], release[1], 0, release[3], 0, 0);
	sys_end_stretch(stretch);
	if (began)
		sync_after_slow_path(began);
}

uint64_t runtime_clock(void)
{
	struct timespec now = { 0 };

	if (unlikely(runtime.clock_stopped_at))
		return runtime.clock_stopped_at;
	if (runtime.control->clock == CLOCK_SOURCE_COUNTER)
		return arch_ticks();
	if (vdso_clock)
		vdso_clock(CLOCK_MONOTONIC, &now);
	else
		sys(clock_gettime, CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

void runtime_ring_doorbell(void)
{
	atomic_fetch_add(&runtime.control->doorbell, 1);
	sys(futex, &runtime.control->doorbell, FUTEX_WAKE, 1);
}

uint32_t runtime_new_function(void)
{
	if (!process_may_name())
		return 0;
	if (atomic_load(&runtime.control->functions) < EVENT_MAX_ID) {
		uint32_t id = atomic_fetch_add(&runtime.control->functions, 1) + 1;

		if (id <= EVENT_MAX_ID)
			return id;
	}
	process_gap("there are too many distinct functions; later ones are left out", 0);
	return 0;
}

/* Without the mapping there is no log either, so this sets the counters that stand in for one. */
static void report_unmapped(long result)
{
	const int32_t fields[] = { 1, 1, (int32_t)sys(getpid), (int32_t)-result };
	int fd = run_folder_open(BROKER_CONTROL, 0, false);
	uint64_t magic = 0;

	_Static_assert(offsetof(struct control, gaps) + sizeof(fields) ==
			       offsetof(struct control, unlogged_errno) + sizeof(int32_t),
		       "the fields are gaps, unlogged_gaps, unlogged_pid and unlogged_errno");
	if (fd < 0)
		return;
	sys(read, fd, &magic, sizeof(magic));
	if (magic == CONTROL_MAGIC)
		sys_write_at(fd, fields, sizeof(fields), offsetof(struct control, gaps));
	sys(close, fd);
}

struct mapping {
	void **memory;
	size_t *size;
};

static long map_whole(void *argument)
{
	const struct mapping *mapping = argument;

	return sys_map_whole(run_folder_open(BROKER_CONTROL, 0, false), PROT_READ | PROT_WRITE,
			     mapping->memory, mapping->size);
}

/* `key` is the broker's, or NULL if it is not known until the file has been read. */
static long map_control(const char *folder, const char *key, struct control **control, size_t *size)
{
	if (!folder || folder[0] != '/' || strlen(folder) >= PATH_MAX - RUN_FOLDER_NAME_ROOM)
		return -EINVAL;
	stpcpy(runtime.folder, folder);
	broker_set_key(key);

	struct mapping mapping = { (void **)control, size };
	long result = descriptor_run(map_whole, &mapping);

	if (result < 0) {
		report_unmapped(result);
		return result;
	}
	if (*size > sizeof(**control) && (*control)->magic == CONTROL_MAGIC &&
	    !((*control)->paused & PAUSE_FOR_GOOD)) {
		broker_set_key(control_string(*control, CONTROL_KEY, NULL));
		return 0;
	}
	sys(munmap, *control, *size);
	return -EINVAL;
}

static void set_up(struct control *control, const char *state)
{
	vdso_clock = lookup_anywhere(ARCH_VDSO_CLOCK);
	runtime.filtering = control->rule.has_only || control->rule.max_depth ||
			    control_string(control, CONTROL_NOT, NULL);
	runtime.patching = control->interpreter || control_string(control, CONTROL_PATCH, NULL) ||
			   control_string(control, CONTROL_LIBCALL, NULL);
	sys_setup();
	lookup_setup();
	syscall_cover_libc();
	thread_names_cover_libc();
	thread_setup();
	fork_setup();
	pause_setup(control, state);
	runtime.control = control;
	process_setup();
}

static void start(void *unused)
{
	struct control *control;

	(void)unused;
	runtime.is_late = lookup_is_late();

	if (runtime.is_late)
		return;
	environment_return_library();

	/* Not getenv: bash has its own, which does not work before its main. */
	if (map_control(environment_find(environ, LAYOUT_ENVIRONMENT "="),
			environment_find(environ, LAYOUT_KEY "="), &control, &control_size) == 0) {
		set_up(control, environment_find(environ, LAYOUT_STATE "="));
		if (filters_binding())
			environment_withdraw();
		exec_check_launched();
		if (has_missed_calls)
			process_gap("an instrumented function, such as an ifunc resolver, ran "
				    "before the program began, and its call is left out; mark it "
				    "no_instrument_function",
				    0);
	}
}

/* Another thread may be about to read the old one, so that address has to stay valid. */
static void replace_control(struct control *control, size_t size)
{
	bool fits = (size - 1) / ARCH_PAGE_SIZE == (control_size - 1) / ARCH_PAGE_SIZE;

	if (!fits ||
	    sys(mremap, control, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, runtime.control) < 0)
		runtime.control = control;
}

void runtime_let_go(void)
{
	void *copy = sys_map(control_size);

	process_close_log();
	if (copy && process_bar_slow_paths(1)) {
		replace_control(memcpy(copy, runtime.control, control_size), control_size);
		process_allow_slow_paths();
	} else if (copy) {
		sys(munmap, copy, control_size);
	}
}

long runtime_switch(const char *folder)
{
	struct control *control;
	size_t size;

	if (runtime.has_quit)
		return -EPERM;
	if (!process_bar_slow_paths(runtime.control ? 1 : 0))
		return -EBUSY;

	long result = map_control(folder, NULL, &control, &size);

	if (result == 0) {
		if (runtime.control) {
			replace_control(control, size);
			process_restart();
		} else {
			set_up(control, LAYOUT_STOPPED);
		}
		control_size = size;
	}
	process_allow_slow_paths();
	return result;
}

bool runtime_start(void)
{
	static const void *volatile relocated = &runtime;

	/* libc sets environ when it is initialised, by which time thread-local storage is too. */
	if (!atomic_load_explicit(&has_started, memory_order_relaxed) && relocated == &runtime &&
	    environ && !atomic_exchange(&has_started, true)) {
		filters_take_text(environment_find(environ, LAYOUT_FILTERS "="));
		runtime_call(start, NULL);
	}
	return runtime.control != NULL;
}

bool runtime_start_for_call(void)
{
	bool is_on = runtime_start();

	if (!has_started)
		has_missed_calls = true;
	return is_on;
}

__attribute__((constructor)) static void on_load(void)
{
	lookup_next((void **)&next_exit, "_exit");
	exec_setup();
	jump_setup();
	loader_on_load();
}

__attribute__((destructor)) static void on_unload(void)
{
	if (!runtime.control)
		return;
	patch_check_missed();
	evaluator_check();
	process_note_exit(false);
}

/* Forked workers end this way, with calls still open. A vfork child has no log of its own. */
EXPORT void _exit(int status)
{
	if (runtime.control && process.pid == process_own_pid() && !thread_is_muted() &&
	    thread_origin() != TASK_ORIGIN_VFORK) {
		evaluator_check();
		process_note_exit(false);
	}
	if (next_exit)
		next_exit(status);
	for (;;)
		arch_syscall(SYS_exit_group, status, 0, 0, 0, 0, 0);
}

/* Without this, a program built with gcc's AddressSanitizer refuses to run after any preload. */
EXPORT const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
