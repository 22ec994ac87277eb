/* Moving events from the rings into the events file. */
#pragma once

#include "utils/base/array.h"
#include "utils/base/error.h"
#include "utils/format/chunk.h"
#include "utils/format/control.h"
#include "utils/format/ring_reader.h"
#include "utils/record/datadir.h"
#include "utils/record/sieve.h"
#include "utils/record/tally.h"
#include "utils/record/threshold.h"

struct drain_thread {
	uint32_t number;
	uint32_t failed_opens;
	uint32_t failed_reads; /* in a row */
	int read_error;
	bool is_cut_off;	 /* its last chunk is written, though its thread goes on */
	struct ring_reader ring; /* not open until the thread has set the file up */
	uint64_t stored;	 /* how many of its events are in chunks */
	uint32_t epoch;
	uint64_t last;	    /* the ticks of its latest event in a chunk */
	uint64_t alive;	    /* when it was last found not to have finished */
	number_array stack; /* the low halves of the events that opened its frames */

	/* With triggers. A pass first reads up to `goal`, which is the thread's end if it
	 * `has_ended`. */
	struct sieve *sieve;
	uint64_t goal;
	bool has_ended;
};

struct drain {
	const struct control *control;
	const char *run_folder;
	struct tally *tally;	   /* or NULL */
	struct triggers *triggers; /* or NULL */
	int fd;

	/* An errno that stops it until drain_retry(). The rings keep everything meanwhile. */
	int write_error;
	int dropped_error; /* why a ring was last given up as unreadable */

	/* After a pass: `write_error`, or else why a pass that was to take everything could not. */
	int error;

	/* The caller sets the ticks of these before each pass. */
	uint64_t now;
	struct threshold threshold;

	/* At this size of the file it sets `is_full`, and from then on drops events. */
	uint64_t limit;
	bool is_full;

	/* How much more of the disk it may take. To want more is a `write_error`, unless it is for
	 * events that were spilled. */
	uint64_t room;

	/* From this size on, a thread's turn is one chunk, so that the caller soon has its own. */
	uint64_t short_turns_from;

	/* Called while a thread waits for its process's modules to be opened. */
	void (*pin)(void *context, uint32_t process);
	void *context;

	uint64_t size; /* of the events file */
	uint64_t calls;
	ARRAY(uint64_t) process_events; /* by process number */
	uint32_t threads_opened;	/* less those that --keep-last has dropped */

	uint32_t threads_numbered;
	ARRAY(struct drain_thread) threads;
	struct chunk_codec *codec;
	uint64_t *words;
};

/* Creates the events file. Set `control`, `threshold.catalog`, `pin` and `context` first. */
bool drain_open(struct drain *drain, const struct datadir *datadir, struct error *error);
void drain_close(struct drain *drain);

/* Clears `write_error`, and removes the part of a chunk that the failure may have left. */
void drain_retry(struct drain *drain);

/* Opens the rings that have appeared. */
void drain_find_threads(struct drain *drain);

/* Adds a chunk without events for each living thread, to stand in for earlier ones. */
void drain_restate_stacks(struct drain *drain);

/* Calls for a snapshot if a call that began before these ticks is too slow already. */
void drain_find_overdue(struct drain *drain, uint64_t before);

/*
 * Writes to another file what each living thread's sieve still holds, and then a last chunk. Sets
 * errno.
 */
bool drain_end_copy(struct drain *drain, int fd);

enum drain_effort {
	DRAIN_FULL_CHUNKS,
	DRAIN_FINISHED_THREADS, /* also finds the threads that have ended, and removes their rings
				 */
	DRAIN_EVERYTHING,	/* and takes from the living all that they have so far */
};

/* Visits every ring once. Returns whether it took a full chunk. */
bool drain_pass(struct drain *drain, enum drain_effort effort);
