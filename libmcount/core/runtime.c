#include "libmcount/core/runtime.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

#include "arch/clock.h"
#include "libmcount/core/feature.h"
#include "libmcount/core/overhead.h"
#include "libmcount/core/pause.h"
#include "libmcount/core/process.h"
#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/core/thread_names.h"
#include "libmcount/os/filters.h"
#include "libmcount/os/held_signals.h"
#include "libmcount/os/lookup.h"

struct runtime runtime;
THREAD_LOCAL uint64_t runtime_began;
THREAD_LOCAL uint64_t runtime_child_clock_stopped_at;

static atomic_bool has_started;
static int (*vdso_clock)(clockid_t, struct timespec *);

static void call_keeping_errno(void *argument)
{
	const struct runtime_work *call = argument;
	int saved = errno;

	call->function(call->argument);
	errno = saved;
}

void runtime_call(void (*function)(void *), void *argument)
{
	struct runtime_work call = { function, argument };
	struct held_signals held;

	/* Nested. We may be in a patched function's hook, so the stack must be aligned again. */
	if (thread_is_muted()) {
		arch_call_preserving(call_keeping_errno, &call);
		return;
	}
	filters_meet_thread();

	uint64_t began = recording.control && !pause_is_on() ? runtime_clock() : 0;

	signals_hold(&held);
	thread_mute();
	runtime_began = began;

	bool is_counted = recording.control && recording.control->in_process;

	if (is_counted)
		process_enter_slow_path();
	arch_call_preserving(call_keeping_errno, &call);
	if (is_counted)
		process_leave_slow_path();
	thread_unmute();
	signals_release(&held);
	if (began)
		overhead_since(began);
}

void runtime_call_plain(void *function)
{
	((void (*)(void))function)();
}

uint64_t runtime_clock(void)
{
	struct timespec now = { 0 };

	if (unlikely(runtime.clock_stopped_at))
		return runtime.clock_stopped_at;
	if (unlikely(runtime_child_clock_stopped_at))
		return runtime_child_clock_stopped_at;
	if (recording.control->clock == CLOCK_SOURCE_COUNTER)
		return arch_ticks();
	if (vdso_clock)
		vdso_clock(CLOCK_MONOTONIC, &now);
	else
		sys(clock_gettime, CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

void runtime_setup(void)
{
	arch_setup();
	vdso_clock = lookup_anywhere(ARCH_VDSO_CLOCK);
	sys_setup();
	lookup_setup();
	FEATURES_TELL(set_up);
	thread_names_cover_libc();
	thread_setup();
}

bool runtime_start(void)
{
	static const void *volatile relocated = &runtime;

	/* libc sets environ when it is initialised, by which time thread-local storage is too. */
	if (!atomic_load_explicit(&has_started, memory_order_relaxed) && relocated == &runtime &&
	    environ && !atomic_exchange(&has_started, true))
		FEATURES_TELL(process_starts);
	return recording_has_begun();
}

bool runtime_start_for_call(void)
{
	bool is_on = runtime_start();

	if (!has_started)
		runtime.has_missed_calls = true;
	return is_on;
}
