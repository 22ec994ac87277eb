/* Where to cut a trace into parts of about one size. For parts.c alone. */
#pragma once

#include "utils/trace/walk_rules.h"

/* Either some whole threads, or some of one thread's chunks. */
struct cut {
	size_t thread; /* indexes in trace->threads */
	size_t end_thread;
	size_t warm_up; /* the chunk at which a cursor starts, to be ready for the next one */
	size_t chunk;	/* the first; 0 at a thread's start */
	size_t pause;	/* the chunk after the last; 0 at a thread's end */
};

typedef ARRAY(struct cut) cut_array;

/* How much work the wanted threads are, in words. */
uint64_t cuts_count_words(const struct walk_rules *rules);

/* The parts are in the order of a WALK_BY_THREAD. */
cut_array cuts_find(const struct walk_rules *rules, uint64_t words_per_part);
