/*
 * The entries of a LOG_SWITCHES record: what the scheduler did with the program's threads.
 *
 * An entry is two LEB128 varints, of differences from the entry before, or from 0 for the first:
 * that of the ticks, and that of the tid with the kind in two more bits below. Differences are
 * zigzagged, since entries are in time order only for each CPU.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum switch_entry_kind {
	SWITCH_ENTRY_RUNS, /* it has got a CPU, or has begun a new program on one */
	SWITCH_ENTRY_BLOCKED,
	SWITCH_ENTRY_PREEMPTED,
	SWITCH_ENTRY_GONE, /* it has ended, or begun a program that may not be watched */
};

struct switch_entry {
	uint64_t ticks;
	uint32_t tid;
	enum switch_entry_kind kind;
};

/*
 * Entries have the tids of the recorder's PID namespace, and a thread in another knows itself by
 * another. So the record's second string is an array of these, for the threads seen to map a ring.
 */
struct switch_owner {
	uint32_t thread;
	uint32_t tid;
};

#define SWITCH_ENTRY_MAX_SIZE 20

/* Both take the entry before in `last`, and leave this one there. They return the entry's end. */
uint8_t *switch_entry_encode(uint8_t *at, struct switch_entry *last, struct switch_entry entry);

/* NULL if there is no whole entry. */
const uint8_t *switch_entry_decode(const uint8_t *at, const uint8_t *end,
				   struct switch_entry *last);
