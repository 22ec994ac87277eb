/* What to record, and how. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "utils/base/array.h"

#define RECORD_MAX_SNAPSHOTS 5

enum record_clock {
	RECORD_CLOCK_AUTO,
	RECORD_CLOCK_COUNTER,
	RECORD_CLOCK_MONOTONIC,
	RECORD_CLOCK_SAMPLED
};

/* An in-process recording whose recorder is one thread of a process that serves many. */
struct record_guest {
	void (*on_ready)(void *context, const char *run_folder);
	void *context;
	uint64_t known_names; /* see struct control */
	_Atomic bool is_cancelled;
};

/* What the recorder lends for one pass over the rings. */
struct record_pass {
	struct control *control;
	struct header *header;
	const char *run_folder;
	uint64_t monotonic;
	bool is_last;
};

struct record_options {
	const char *directory;
	const char *project; /* NULL to find it */
	const char *python;  /* NULL without --python, "" with no EXE */
	const char *module;  /* -m */
	const char *code;    /* -c */
	int hook;	     /* enum python_hook */
	int clock;	     /* enum record_clock */
	bool startup;
	bool no_libcall;
	bool no_frameworks;
	bool paused;
	bool waits;
	bool no_switches;
	bool is_calibration; /* of another recording's costs */
	bool in_process;
	int host;	  /* with that, the pid of the program, which is running already */
	bool wants_tally; /* of the tiny functions, for the summary */
	bool keep_stdout; /* the caller has more to print afterwards */

	/* For a process that is running already. */
	uint64_t pid;	   /* or 0 */
	uint64_t duration; /* nanoseconds, or 0 */
	bool children;
	bool ignore_seccomp;

	/* Told, from another thread, how many descendants are recorded, or else how many children
	 * are not. */
	void (*on_attached)(const struct record_options *options, size_t children);

	struct record_guest *guest; /* or NULL */

	string_array patch;
	string_array unpatch;
	string_array libcalls;
	bool interpreter;

	/* Told, from time to time, whether the program is waiting for a long first analysis. */
	void (*on_analysis)(bool busy);

	/* If set, it is called before each pass, and may add to the header. */
	void (*on_pass)(void *context, const struct record_pass *pass);
	void *pass_context;

	string_array with_arguments; /* these two are PATTERN[@FORMATS] */
	string_array with_results;
	string_array with_backtraces;
	string_array with_lines;
	bool types_only;
	uint64_t value_size; /* 0 unless it was given */
	bool logs;
	bool call_sites;
	bool memory;
	uint64_t memory_step; /* as given, and then see heap.h; 0 without --memory */
	const char *sample;   /* NULL without --sample, "" with no HZ */
	uint64_t sample_rate; /* what that means: stack samples for each second of CPU time, or 0 */

	string_array harness;
	string_array only;
	string_array exclude;
	bool regex;
	uint64_t depth;
	uint64_t threshold; /* nanoseconds */

	uint64_t max_size; /* bytes, or 0 */
	uint64_t keep_last;

	string_array start_on;
	string_array stop_on;
	string_array keep_slow; /* as they were given; see triggers.h */
	string_array snapshot_on;
	uint64_t max_snapshots; /* 0 unless it was given */

	/* If set, it is told of each copy that --snapshot-on has made. */
	void (*on_snapshot)(const char *path, const char *cause);

	string_array as_given;	/* the options' own words, for the trace's header */
	string_array arguments; /* the words after them */
};

/* Whether the program is running already. */
static inline bool record_is_block(const struct record_options *options)
{
	return options->in_process || options->pid;
}

static inline bool record_has_values(const struct record_options *options)
{
	return options->with_arguments.count || options->with_results.count ||
	       options->with_backtraces.count;
}

/* Whether the runtime is to leave some calls out. */
static inline bool record_has_filters(const struct record_options *options)
{
	return options->only.count || options->exclude.count || options->depth;
}

static inline bool record_has_triggers(const struct record_options *options)
{
	return options->start_on.count || options->stop_on.count || options->keep_slow.count ||
	       options->snapshot_on.count;
}

static inline uint64_t record_max_snapshots(const struct record_options *options)
{
	return options->max_snapshots ? options->max_snapshots : RECORD_MAX_SNAPSHOTS;
}

/* Whether there is an option that may turn out to select nothing. */
static inline bool record_has_selections(const struct record_options *options)
{
	return record_has_values(options) || options->patch.count || options->unpatch.count ||
	       options->libcalls.count || options->interpreter || options->with_lines.count ||
	       record_has_filters(options) || record_has_triggers(options);
}
