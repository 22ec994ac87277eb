/* Where xtrace top gets its figures: a trace, and perhaps a recorder of its own that writes that.
 */
#pragma once

#include <pthread.h>

#include "cmds/command.h"
#include "utils/view/top.h"

/* Starts zeroed but for the first three. */
struct top_feed {
	struct settings *settings;
	uint64_t interval;
	struct top_view view;

	struct activity activity;
	uint64_t due;	/* when the next interval ends, by CLOCK_MONOTONIC */
	bool has_ended; /* the recording has, and all of it is read */

	char *directory; /* the recorder's, or NULL if there is none */
	pid_t recorder;	 /* 0 once it has ended */
	int status;	 /* then its wait status */

	/* The end of what the recorder and its program write, if that is held back. */
	int pipe;
	pthread_t listener;
	pthread_mutex_t lock;
	ARRAY(char) output;
};

/* Starts a recorder in a temporary directory. What it writes is held back, or goes to stderr. */
bool top_feed_record(struct top_feed *feed, bool holds_output, struct error *error);

/* Waits until there is a trace. False if there will be none; a recorder then says why itself. */
bool top_feed_begin(struct top_feed *feed, struct error *error);

/* In milliseconds. 0 if it is time to read. */
int top_feed_time_left(struct top_feed *feed);

bool top_feed_read(struct top_feed *feed, struct error *error);

/* The last lines of the output that is held back. Malloc'd. */
char *top_feed_last_lines(struct top_feed *feed, size_t count);

/* Ends any recorder, writes what was held back, and removes the directory. */
void top_feed_end(struct top_feed *feed);
