/* Moving events from the rings into the events file. */
#pragma once

#include "utils/base/array.h"
#include "utils/base/error.h"
#include "utils/format/chunk.h"
#include "utils/format/control.h"
#include "utils/format/ring_reader.h"
#include "utils/record/datadir.h"

struct drain_task {
	uint32_t number;
	uint32_t failed_opens;
	struct ring_reader ring; /* not open until the thread has set the file up */
	uint32_t epoch;
	uint64_t alive;	    /* when it was last found not to have finished */
	number_array stack; /* the low halves of the events that opened its frames */
};

struct drain {
	const struct control *control;
	const char *run_folder;
	int fd;
	int error; /* the errno that stopped it; the rings then keep everything */
	/* In ticks. The caller sets these before each pass. */
	uint64_t now;
	uint64_t threshold;

	/* Called while a thread waits for its process's modules to be opened. */
	void (*pin)(void *context, uint32_t process);
	void *context;

	uint64_t size; /* of the events file */
	uint64_t calls;
	uint32_t tasks_opened;

	uint32_t tasks_numbered;
	ARRAY(struct drain_task) tasks;
	struct chunk_codec *codec;
	uint64_t *words;
};

/* Creates the events file. Set `control`, `pin` and `context` first. */
bool drain_open(struct drain *drain, const struct datadir *datadir, struct error *error);
void drain_close(struct drain *drain);

enum drain_effort {
	DRAIN_FULL_CHUNKS,
	DRAIN_FINISHED_TASKS, /* also finds the tasks that have ended, and removes their rings */
	DRAIN_EVERYTHING,     /* and takes from the living all that they have so far */
};

/* Visits every ring once. Returns whether it wrote a full chunk. */
bool drain_pass(struct drain *drain, enum drain_effort effort);
