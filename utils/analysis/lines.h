/*
 * Hits and times by line, for some functions. They come from record --lines, or else from the calls
 * that record --call-sites has placed on a line.
 *
 * Each moment of a recursive function counts for the line of its innermost call only. So a
 * function's lines add up to its total in the report.
 */
#pragma once

#include "utils/analysis/times.h"

/* A time, which is net if the filter says so, and what net times take off it. */
struct line_time {
	uint64_t time;
	uint64_t tracer;
};

struct line_sum {
	const char *file;
	uint32_t line; /* 0 for the time of frames whose line was not known yet */
	uint64_t hits;
	uint64_t calls; /* those that it made */
	struct line_time total;
	struct line_time self; /* the total, less that of those calls */
	uint64_t suspended;    /* from each suspension on this line to the resume after it */
};

/* In the order of their files and numbers. */
typedef ARRAY(struct line_sum) line_array;

struct listing {
	uint32_t function;
	uint64_t calls;
	uint64_t resumes;
	struct line_time total;
	bool has_lines; /* if not, `lines` are its call sites, without hits and self times */
	line_array lines;
};

struct listings {
	ARRAY(struct listing) all; /* beside the functions that were asked for */
	uint64_t threshold;	   /* shorter calls and resumes are left out */
	struct times times;	   /* of all that the filter shows */
};

void lines_collect(struct listings *listings, struct trace *trace, const struct filter *filter,
		   const number_array *functions);
void lines_free(struct listings *listings);
