/* The temporary recordings of the pytest plugin. Each has its recorder in a thread of this process.
 */
#pragma once

#include "cmds/command.h"
#include "utils/trace/name_book.h"

struct recordings {
	const char *folder; /* in which they are made */
	ARRAY(struct test_recording *) all;
	string_array undeleted; /* malloc'd */

	/* One recording at a time belongs to the series. */
	struct name_book book;
	struct test_recording *latest; /* until it has ended */
	int host;		       /* whose names the book has, or 0 */
};

/*
 * Starts a recording for the process `host` to join, with these options of xtrace record, which end
 * with NULL. Returns its run folder, or NULL.
 */
const char *recordings_start(struct recordings *recordings, int host, char **words,
			     struct error *error);

/* Opens any trace. With `has_ended`, first waits until the recorder has stored all of it. */
struct trace *recordings_open(struct recordings *recordings, const char *directory, bool has_ended,
			      struct error *error);

void recordings_delete(struct recordings *recordings, const char *directory);

void recordings_delete_all(struct recordings *recordings);

/* Deletes them all, and waits until their folders can be removed. */
void recordings_free(struct recordings *recordings);
