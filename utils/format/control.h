/*
 * The control file: the runtime's settings, and the counters that all traced processes share.
 * The recorder writes the settings before it launches anything, and they never change.
 */
#pragma once

#include <limits.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "utils/format/effects.h"
#include "utils/format/select.h"

#define CONTROL_MAGIC 0x316c727463727478u /* "xtrctrl1" */

enum clock_source {
	CLOCK_SOURCE_MONOTONIC, /* ticks are nanoseconds */
	CLOCK_SOURCE_COUNTER,	/* the CPU's own counter */
};

enum python_hook {
	PYTHON_HOOK_DEFAULT,
	PYTHON_HOOK_FRAME,
	PYTHON_HOOK_MONITOR,
	PYTHON_HOOK_PROFILE,
};

static inline const char *python_hook_name(uint64_t hook)
{
	static const char *const names[] = { "default", "frame", "monitor", "profile" };

	return hook <= PYTHON_HOOK_PROFILE ? names[hook] : "unknown";
}

enum recorder_state {
	RECORDER_GONE,
	RECORDER_POLLING, /* it will look at the rings very soon without being woken */
	RECORDER_ASLEEP,
};

/* Why nothing is being recorded. */
enum pause_reason {
	PAUSE_ASKED = 1,
	PAUSE_SIZE = 2,
	PAUSE_DISK = 4,
	PAUSE_ENDED = 8, /* an in-process recording's block has ended */
	PAUSE_FOR_GOOD = PAUSE_SIZE | PAUSE_DISK | PAUSE_ENDED,
};

/* With --clock sampled, the age in periods at which a sample is no longer to be used. */
#define SAMPLE_OVERDUE 5

struct control {
	uint64_t magic;
	uint32_t clock;	      /* enum clock_source */
	uint32_t hook;	      /* enum python_hook */
	uint32_t startup;     /* record the interpreter's start-up too */
	uint32_t libcall;     /* record C functions under their Python names */
	uint32_t interpreter; /* patch all of CPython */
	uint32_t regex;	      /* patterns are regular expressions, not globs */
	struct select_rule rule;

	/* How many of each have been numbered. Numbers start at 1 and hold across processes. */
	_Atomic uint32_t functions;
	_Atomic uint32_t modules;
	_Atomic uint32_t processes;
	_Atomic uint32_t threads;

	_Atomic uint32_t gaps;
	_Atomic uint32_t unlogged_gaps; /* those for which even the log could not be written */
	_Atomic int32_t unlogged_pid;	/* of the latest of them */
	_Atomic int32_t unlogged_errno;

	_Atomic uint32_t analyses; /* how many binaries the helper is making plans for */

	_Atomic uint32_t recorder; /* enum recorder_state */
	_Atomic uint32_t doorbell; /* the futex that the recorder sleeps on */

	/* Every hook reads `paused`, so its cache line holds nothing that changes often. */
	_Alignas(64) _Atomic uint32_t paused; /* enum pause_reason */
	_Atomic uint32_t ever_paused;	      /* likewise */
	_Atomic uint64_t paused_at;	      /* ticks; stored before `paused` */
	uint64_t size_limit;		      /* from --max-size or --keep-last, or 0 */
	uint64_t disk_reserve;		      /* the free space to leave */
	_Atomic uint32_t halted; /* `paused`, but for --paused, which the program may overrule */
	_Atomic uint32_t is_unattended; /* the recorder has finished, and is not merely behind */
	uint32_t types_only;
	uint32_t waits;
	uint32_t in_process; /* this began in a running program, as a block */

	/* For --clock sampled; see libmcount/core/sampling.h. Times are in ticks. */
	_Atomic uint64_t sample; /* the clock a moment ago, or 0 while the recorder takes none */
	uint64_t sample_period;	 /* 0 without that option */

	uint32_t call_sites;

	uint32_t value_size; /* the most characters of a text that are kept */
	uint32_t logs;
	uint32_t samples_stacks;
	uint32_t no_frameworks;
	uint32_t memory_step; /* see heap.h; 0 without --memory */

	/* For a series of in-process recordings; see utils/trace/name_book.h. */
	uint32_t keeps_patches; /* the builtins stay patched after this one, for the next */
	uint64_t known_names;	/* the bytes of the process's names that need not be logged again */

	/*
	 * With xtrace record -p, a thread of the recorder, and otherwise 0. It is a robust futex,
	 * so the kernel sets FUTEX_OWNER_DIED here if the recorder is killed.
	 */
	_Atomic uint32_t attendant;

	/* A futex, which the recorder clears at times. */
	_Alignas(64) _Atomic uint32_t wants_samples;

	/* xtrace ctl fills in the path and sets the flag. The recorder answers and clears it. */
	_Alignas(64) _Atomic uint32_t wants_snapshot;
	_Atomic int32_t snapshot_error;
	char snapshot_path[PATH_MAX];

	/* For utils/stacks/sleepers.h. The recorder clears these. */
	_Atomic uint32_t wants_sleepers;  /* xtrace ctl start is waiting for them */
	_Atomic uint32_t has_new_window;  /* --start-on has fired */
	_Atomic uint64_t first_paused_at; /* in ticks, or 0 */

	struct effects effects;

	/* Terminated strings, each starting with an enum control_tag, and then an empty one. */
	char strings[];
};

/* Readers need no more of it than this, so what follows may change without a new format. */
#define CONTROL_STORED_SIZE offsetof(struct control, size_limit)

enum control_tag {
	CONTROL_RUNTIME = 'R',	 /* the path to preload */
	CONTROL_HELPER = 'X',	 /* the path of xtrace-helper */
	CONTROL_LOADER = 'E',	 /* "LD_LIBRARY_PATH=...", for xtrace-helper's environment */
	CONTROL_PROGRAM = 'G',	 /* the absolute path of the program that xtrace started */
	CONTROL_KEY = 'K',	 /* the broker's key */
	CONTROL_ONLY = 'F',	 /* a -F pattern */
	CONTROL_NOT = 'N',	 /* a -N pattern */
	CONTROL_PATCH = 'P',	 /* a -P PATTERN[@LIB] */
	CONTROL_UNPATCH = 'U',	 /* a -U PATTERN[@LIB] */
	CONTROL_LIBCALL = 'L',	 /* a --libcall LIB */
	CONTROL_ARGUMENTS = 'A', /* a -A pattern */
	CONTROL_RESULT = 'V',	 /* a -R pattern */
	CONTROL_FORMATS = 'S',	 /* follows each of those two: what came after its @, or "" */
	CONTROL_BACKTRACE = 'B', /* a --backtrace pattern */
	CONTROL_LINES = 'I',	 /* a --lines pattern */
	CONTROL_START = 'T',	 /* a --start-on pattern */
	CONTROL_STOP = 'O',	 /* a --stop-on pattern */
	CONTROL_CACHE = 'C',	 /* the folder of cached plans */
};

/* The next string with this tag, without the tag. Pass NULL as `previous` for the first. */
static inline const char *control_string(const struct control *control, enum control_tag tag,
					 const char *previous)
{
	const char *at = previous ? previous + __builtin_strlen(previous) + 1 : control->strings;

	for (; *at; at += __builtin_strlen(at) + 1)
		if (*at == (char)tag)
			return at + 1;
	return 0;
}

static inline void control_pause(struct control *control, enum pause_reason reason, uint64_t ticks)
{
	if (!control->halted)
		control->paused_at = ticks;
	if (!control->first_paused_at && reason != PAUSE_ENDED)
		control->first_paused_at = ticks;
	control->ever_paused |= reason & ~PAUSE_ENDED;
	control->paused |= reason;
	control->halted |= reason;
}

static inline void control_resume(struct control *control)
{
	control->paused &= ~(uint32_t)PAUSE_ASKED;
	control->halted &= ~(uint32_t)PAUSE_ASKED;
}

struct match_range {
	uint64_t start;
	uint64_t end;
	uint64_t marks;	    /* enum select_mark */
	uint64_t signature; /* with -A or -R: how many bytes after the last range it is */
};

/* The functions of one module that a pattern selects, in address order, then their signatures. */
struct match_file {
	uint64_t count;
	struct match_range ranges[];
};
