/*
 * Puts the recordings of a trace on one timeline. Each has an anchor: its clock and its host's wall
 * clock, read at one moment. So the timeline is as good as the hosts' wall clocks agree.
 */
#pragma once

#include "utils/base/error.h"
#include "utils/base/intern.h"

/* What --clock-offset says. */
struct clock_offset {
	const char *host;
	int64_t ahead;	/* nanoseconds by which its wall clock is ahead */
	uint64_t error; /* by how much that may be wrong, or 0 if that is not said */
};

typedef ARRAY(struct clock_offset) clock_offset_array;

/* How far to trust the order of events on different hosts. */
struct alignment {
	uint32_t hosts;
	clock_offset_array offsets; /* one for each host that has one */

	bool is_by_offsets; /* they alone decide */
	uint64_t error;	    /* nanoseconds by which two hosts may differ, if that is known */
	const char *adrift; /* or a host with no offset whose clock's error is not known, or NULL */
};

struct trace;

/* Takes HOST=TIME or HOST=TIME+-ERROR, in place of any earlier offset for that host. */
bool clocks_add_offset(struct trace *trace, const char *text, struct error *error);

/* Takes those in a folder's file of offsets, if it has one. */
bool clocks_read_offsets(struct trace *trace, const char *folder, struct error *error);

/* Applies the offsets, and sets the recordings' delays and the trace's alignment. */
void clocks_align(struct trace *trace);

/* A sentence on the alignment. Malloc'd, or NULL if the trace is of one host. */
char *clocks_describe(const struct trace *trace);

/* The contents of a file of offsets. Malloc'd. */
char *clocks_format_offsets(const struct trace *trace);
