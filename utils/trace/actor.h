/*
 * A process or a thread as a user knows it: it stays the same one through exec.
 *
 * Its pid or tid does not identify it, since the kernel gives ids out again and each PID namespace
 * has its own. So compare `number`, and show actor_label().
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "utils/base/array.h"

/* Linux gives out no id as high as this. */
#define ACTOR_FIRST_SPARE_ID 1000000000

struct actor {
	uint32_t number;   /* that of its first process image or thread; 0 if that is not known */
	int32_t id;	   /* the pid or tid, as it saw it itself */
	int32_t unique_id; /* for viewers: `id`, or a spare one if an earlier actor has that */
	const char *place; /* of a process: "rank 3 on node1" or "on node1", if that is news */
	bool shares_id;	   /* with another of its kind in the trace */
};

struct actor_label {
	char text[24];
};

/* The id, and if that is shared the number too, as in "1#7". */
struct actor_label actor_label(const struct actor *actor);

/* The same with any place after it, as in "4242 (rank 3 on node1)". Malloc'd, and not escaped. */
char *actor_title(const struct actor *actor);

/* What --pid and --tid take. With a number of 0, it stands for every actor that has the id. */
struct actor_pattern {
	uint32_t id;
	uint32_t number;
};

typedef ARRAY(struct actor_pattern) actor_pattern_array;

static inline bool actor_matches(const struct actor *actor, struct actor_pattern pattern)
{
	return (uint32_t)actor->id == pattern.id &&
	       (!pattern.number || pattern.number == actor->number);
}

struct trace;

/* Fills in the actors of the trace's threads and processes, once those are linked to each other. */
void actors_find(struct trace *trace);

/* The last step of that: sets `unique_id`, `shares_id` and `place`. */
void actors_share_out_ids(struct trace *trace);
