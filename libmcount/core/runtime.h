/*
 * The runtime's start, its settings, and the way into its slow paths.
 *
 * The runtime is a guest: it has no threads, signal handlers, open descriptors or output, and
 * never ends the program. When it cannot go on, it leaves a gap in the trace that says why.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "libmcount/os/sys.h"
#include "utils/format/control.h"

struct runtime {
	struct control *control;	/* NULL when nothing is being recorded */
	const _Atomic uint32_t *paused; /* the word that the hooks obey; see pause.h */
	bool is_late;			/* it was loaded into a running program */
	bool patching;			/* there may be binaries to patch */
	bool filtering;			/* the filters leave some frames out */
	bool has_quit;			/* this process has restricted itself too far to go on */
	bool has_missed_calls;		/* a hook ran before the runtime could start */
	uint64_t clock_stopped_at;	/* if not 0, reading the clock would kill the program */
	char folder[PATH_MAX];		/* the run folder */
};

extern struct runtime runtime __attribute__((visibility("hidden")));

/*
 * Starts the runtime unless it has started; other libraries' constructors may run before ours. An
 * ifunc resolver may run earlier still, before our relocations and thread-local storage are set
 * up: a hook must touch neither until `runtime.control` is set or this has returned true.
 */
bool runtime_start(void);

/* As runtime_start(), at a function's entry. A call that comes too early leaves a gap. */
bool runtime_start_for_call(void);

/*
 * Joins the recording in this run folder, as the process starts. `key` is the broker's and `state`
 * is the value of LAYOUT_STATE; either may be NULL. For use inside runtime_call().
 */
bool runtime_join(const char *folder, const char *key, const char *state);

/*
 * Leaves a recording that is over, if there is one, for the one in this run folder. Returns 0 or
 * -errno. For use inside runtime_call(), while the process is stopped; see pause.h.
 */
long runtime_switch(const char *folder);

/* Whether there is no recording, or only one whose block has ended. */
static inline bool runtime_is_over(void)
{
	return !runtime.control || (runtime.control->paused & PAUSE_ENDED);
}

/* Whether the recording is over, or has stopped for good. No more files may be made then. */
static inline bool runtime_has_stopped(void)
{
	return !runtime.control || runtime.has_quit || (runtime.control->paused & PAUSE_FOR_GOOD);
}

/*
 * Runs function(argument) as a slow path: with signals held back, with errno and the vector
 * registers kept, and without tracing whatever instrumented code it reaches. It may be nested.
 */
void runtime_call(void (*function)(void *), void *argument);

/* The trace's clock, in ticks. Uses no vector register. */
uint64_t runtime_clock(void);

/* Whether an address is in the runtime's own code or data. The return stubs lie beyond that. */
static inline bool runtime_contains(uintptr_t address)
{
	extern const char __ehdr_start[] __attribute__((visibility("hidden")));
	extern const char _edata[] __attribute__((visibility("hidden")));

	return address >= (uintptr_t)__ehdr_start && address < (uintptr_t)_edata;
}

/* Wakes the recorder. */
void runtime_ring_doorbell(void);

/* For slow paths: returns a function id unique among all processes, or else 0 and leaves a gap. */
uint32_t runtime_new_function(void);
