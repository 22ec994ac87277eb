/*
 * How a lower layer tells the layers above it that something has happened, without naming them.
 *
 * Each feature has a row in the table in entry/features.c, and leaves the events that it does not
 * need NULL. The linker supplies the table's bounds, so the table works before any constructor has
 * run. The hooks reach features through `native_actions` and `python_actions` instead, which take
 * no loop.
 */
#pragma once

#include <link.h>

#include "libmcount/core/action.h"
#include "libmcount/core/thread.h"

struct feature {
	/* Once, at the first call of runtime_start(). It may call recording_begin(). */
	void (*process_starts)(void);

	/* Once, inside runtime_call(), before the first recording's first event. */
	void (*set_up)(void);

	/* A later recording has other settings. No other thread is inside runtime_call(). */
	void (*settings_changed)(void);

	/*
	 * A running program is beginning a recording, or has ended one. These come while nothing is
	 * being recorded, inside runtime_call(), and with the GIL if Python is running.
	 */
	void (*block_begins)(bool has_python);
	void (*block_ended)(void);

	/* A hook has found the block ended by another process. Must use no vector register. */
	void (*recording_ended)(void);

	/* Follows that, if the hooks are still on and Python is calling a function. */
	void (*hooks_may_go)(void);

	/* A block or xtrace.start() has let the process record. Runs inside runtime_call(). */
	void (*process_resumes)(void);

	/*
	 * A binary is loaded and relocated. With `is_starting`, its constructors are about to run.
	 * Runs inside runtime_call(), and may come several times for one binary.
	 */
	void (*code_loaded)(const struct link_map *object, bool is_starting);

	/* A library has been unloaded from these addresses. Runs inside runtime_call(). */
	void (*code_unloaded)(uintptr_t start, uintptr_t end);

	/* The interpreter is hooked as it starts, or has been joined while it was running. */
	void (*interpreter_starts)(void);
	void (*interpreter_joined)(void);
	void (*interpreter_ended)(void);

	/* The interpreter's start-up is over; see python/startup.h. Not for one that is joined. */
	void (*startup_ends)(void);

	/* Follows startup_ends, and also comes for a joined interpreter. Runs in objects_call(). */
	void (*program_begins)(void);

	/* A Python function is being decided on. A feature may add flags, or ask to act. */
	void (*function_named)(handle_t *handle, struct action *action, const char *module,
			       const char *qualname);

	/* The same for a builtin. */
	void (*builtin_named)(struct action *action, const char *qualname);

	/* After a pause, inside objects_call(): the thread's Python stack is about to be read. */
	void (*thread_wakes)(void);

	/* The stack has been read, and its frames are about to be opened. */
	void (*thread_resumes)(struct thread *thread);

	/* The thread goes on in another greenlet. */
	void (*stack_switched)(void);

	/*
	 * xtrace has taken this id in an interpreter's sys.monitoring, or is about to give it up.
	 */
	void (*tool_changed)(void *monitoring, int tool, bool is_taken);
};

#define FEATURE_TABLE __attribute__((used, section("xtrace_features")))

extern const struct feature __start_xtrace_features[] __attribute__((visibility("hidden")));
extern const struct feature __stop_xtrace_features[] __attribute__((visibility("hidden")));

/* Calls each feature's function for an event, in the order of the table. */
#define FEATURES_TELL(event, ...)                                                                  \
	do {                                                                                       \
		for (const struct feature *row = __start_xtrace_features;                          \
		     row < __stop_xtrace_features; row++)                                          \
			if (row->event)                                                            \
				row->event(__VA_ARGS__);                                           \
	} while (0)
