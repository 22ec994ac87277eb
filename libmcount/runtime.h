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

#include "libmcount/sys.h"
#include "utils/format/control.h"

struct runtime {
	struct control *control;	/* NULL when nothing is being recorded */
	const _Atomic uint32_t *paused; /* the word that the hooks obey; see pause.h */
	bool is_late;			/* it was loaded into a running program */
	bool patching;			/* some binaries may be wanted */
	bool filtering;			/* some frames are to be left out */
	bool has_quit;			/* this process has restricted itself too far to go on */
	uint64_t clock_stopped_at;	/* if not 0, to read the clock would kill the program */
	char folder[PATH_MAX];		/* the run folder */
};

extern struct runtime runtime __attribute__((visibility("hidden")));

/*
 * Starts the runtime unless it has started; other libraries' constructors may run before ours. An
 * ifunc resolver may run earlier still, before our relocations and thread-local storage are set
 * up: a hook must touch neither until `runtime.control` is set or this has returned true.
 */
bool runtime_start(void);

/* The same for a function's entry. If that comes too early, the trace will have a gap. */
bool runtime_start_for_call(void);

/*
 * Leaves a recording that is over, if there is one, for the one in this run folder. Returns 0 or
 * -errno. For use inside runtime_call(), while the process is stopped; see pause.h.
 */
long runtime_switch(const char *folder);

/*
 * Unmaps the log and the control file of a recording that is over, since NFS and FUSE cannot remove
 * a file that is mapped. A private copy takes the control file's place. For runtime_call().
 */
void runtime_let_go(void);

/* Whether there is no recording, or only one whose block has ended. */
static inline bool runtime_is_over(void)
{
	return !runtime.control || (runtime.control->paused & PAUSE_ENDED);
}

/* Whether it is over, or has stopped for good. No more files are then to be made. */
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

/* A function id that no other process has, or 0, with a gap, if none can be logged. For slow paths.
 */
uint32_t runtime_new_function(void);
