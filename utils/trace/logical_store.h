/*
 * The words of the logical tree, strand by strand, and where each strand lies in another. A
 * strand's words read like a thread's, but that EVENT_GREENLET carries an enum logical_word. Times
 * are in ticks. For this folder alone.
 */
#pragma once

#include "utils/base/spool.h"
#include "utils/trace/logical.h"
#include "utils/trace/strand.h"

enum logical_word {
	LOGICAL_PACE,	   /* the clock field is a struct pace */
	LOGICAL_LEND,	   /* another strand begins to run inside the innermost frame */
	LOGICAL_TAKE_BACK, /* it has stopped */
	LOGICAL_BEGIN_AWAIT,
	LOGICAL_OUTLAST, /* the innermost frame goes on after the recording */
};

/* In all these arrays, index 0 stands for none. */
struct logical_segment {
	uint64_t offset; /* in the spool */
	uint32_t words;
	uint32_t next;
};

struct logical_strand {
	uint64_t key; /* as in struct strand */
	uint64_t start;
	uint64_t end;
	uint32_t thread; /* an index in trace->threads */
	uint32_t lane;
	uint32_t first_segment;
	uint32_t first_nest;
};

/* They are in the order of their members. */
struct logical_nest {
	uint32_t host;
	uint32_t strand;
	uint64_t position; /* how many of the host's words come before */
	uint64_t start;	   /* the strand's */
	uint64_t time;	   /* the host's, at that place */
	uint64_t covered;  /* of an <await>: its ticks that this covers, and no earlier nest does */
};

struct logical {
	struct spool spool;
	struct error error;  /* the spool's */
	uint32_t *of_thread; /* each thread's own strand, or 0 if it is read as it is */
	ARRAY(struct logical_segment) segments;
	ARRAY(struct logical_strand) strands;
	ARRAY(struct logical_nest) nests;
};

/* The thread's own strand, or 0. */
static inline uint32_t logical_strand_of(const struct trace *trace, const struct thread *thread)
{
	return trace->logical ? trace->logical->of_thread[thread - trace->threads.items] : 0;
}
