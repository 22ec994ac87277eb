/*
 * The runtime's start, its clock, and the way into its slow paths.
 *
 * The runtime is a guest: it has no threads, signal handlers, open descriptors or output, and
 * never ends the program. When it cannot go on, it leaves a gap in the trace that says why.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "libmcount/core/recording.h"
#include "libmcount/os/sys.h"

struct runtime {
	bool is_late;		   /* it was loaded into a running program */
	bool has_quit;		   /* this process has restricted itself too far to go on */
	bool has_missed_calls;	   /* a hook ran before the runtime could start */
	uint64_t clock_stopped_at; /* if not 0, reading the clock would kill the program */
};

extern struct runtime runtime __attribute__((visibility("hidden")));

/*
 * Starts the runtime unless it has started; other libraries' constructors may run before ours. An
 * ifunc resolver may run earlier still, before our relocations and thread-local storage are set
 * up: a hook must touch neither until `recording.control` is set or this has returned true.
 */
bool runtime_start(void);

/* As runtime_start(), at a function's entry. A call that comes too early leaves a gap. */
bool runtime_start_for_call(void);

/* Prepares what every recording needs. recording_begin() calls this for the first one. */
void runtime_setup(void);

/* Whether the recording is over, or has stopped for good. No more files may be made then. */
static inline bool runtime_has_stopped(void)
{
	return !recording.control || runtime.has_quit ||
	       (recording.control->paused & PAUSE_FOR_GOOD);
}

/* A call that is handed on through a function that takes only one pointer. */
struct runtime_work {
	void (*function)(void *);
	void *argument;
};

/*
 * Runs function(argument) as a slow path: with signals held back, with errno and the vector
 * registers kept, and without tracing whatever instrumented code it reaches. It may be nested.
 */
void runtime_call(void (*function)(void *), void *argument);

/* Inside that: the ticks at which the outermost one began, or 0 if nothing was being recorded. */
extern THREAD_LOCAL uint64_t runtime_began __attribute__((visibility("hidden")));

/* As runtime.clock_stopped_at, for a vfork child, whose parent may still read the clock. */
extern THREAD_LOCAL uint64_t runtime_child_clock_stopped_at __attribute__((visibility("hidden")));

/* As runtime_call(), for a function that takes no argument. */
void runtime_call_plain(void *function);
#define runtime_run(function) runtime_call(runtime_call_plain, (void (*)(void)){ function })

/* The trace's clock, in ticks. Uses no vector register. */
uint64_t runtime_clock(void);

/* Whether an address is in the runtime's own code or data. The return stubs lie beyond that. */
static inline bool runtime_contains(uintptr_t address)
{
	extern const char __ehdr_start[] __attribute__((visibility("hidden")));
	extern const char _edata[] __attribute__((visibility("hidden")));

	return address >= (uintptr_t)__ehdr_start && address < (uintptr_t)_edata;
}
