#include "libmcount/entry/preload.h"

#include <unistd.h>

#include "libmcount/core/runtime.h"
#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/entry/environment.h"
#include "libmcount/entry/exec.h"
#include "libmcount/entry/jump.h"
#include "libmcount/entry/loader.h"
#include "libmcount/native/patch.h"
#include "libmcount/os/filters.h"
#include "libmcount/os/lookup.h"
#include "libmcount/python/evaluator.h"
#include "utils/format/layout.h"

static void (*next_exit)(int);

static void start(void)
{
	runtime.is_late = lookup_is_late();

	if (runtime.is_late)
		return;
	environment_return_library();

	/* Avoid getenv: bash defines its own, which does not work before bash's main. */
	if (recording_begin(environment_find(environ, LAYOUT_ENVIRONMENT "="),
			    environment_find(environ, LAYOUT_KEY "="),
			    environment_find(environ, LAYOUT_STATE "=")) == 0) {
		if (filters_binding())
			environment_withdraw();
		exec_check_launched();
		if (runtime.has_missed_calls)
			process_gap("an instrumented function, such as an ifunc resolver, ran "
				    "before the program began, and its call is left out; mark it "
				    "no_instrument_function",
				    0);
	}
}

void preload_start(void)
{
	filters_take_text(environment_find(environ, LAYOUT_FILTERS "="));
	runtime_run(start);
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
	if (!recording.control)
		return;
	patch_check_missed();
	evaluator_check();
	process_note_exit(false);
}

/* Forked workers end here, skipping on_unload(). A vfork child has no log for its exit. */
EXPORT void _exit(int status)
{
	if (recording.control && process.pid == process_own_pid() && !thread_is_muted() &&
	    thread_origin() != THREAD_ORIGIN_VFORK) {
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
