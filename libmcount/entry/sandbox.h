/*
 * Notices when the program is about to restrict itself, with seccomp or by giving up the CPU's
 * clock. The runtime goes on with the system calls that are left to it, or stops with a gap.
 */
#pragma once

#include "libmcount/os/filters.h"

/* What one system call of the program's is about to change. */
struct sandbox_change {
	const struct sock_fprog *program; /* NULL unless the call installs a filter */
	bool is_strict;
	bool stops_clock;
	bool is_for_all;     /* the filter binds every thread */
	bool gives_listener; /* success is a descriptor, and not 0 */
	filter_set before;   /* the filters that bound the thread until now */
	filter_set added;    /* 0 until the filter has been copied */
	uint64_t ticks;
};

/*
 * Call this before the program's prctl or seccomp system call. If it returns true, call
 * sandbox_after() with that call's result.
 */
bool sandbox_before(struct sandbox_change *change, long number, const long arguments[]);
void sandbox_after(struct sandbox_change *change, long result);

/* Whether these filters forbid something that the runtime cannot do without. */
bool sandbox_is_too_tight(filter_set set);
