/* Writing the file of stack samples; utils/format/stack_sample.h describes it. */
#pragma once

#include "utils/sampling/stack.h"

/* Starts zeroed. */
struct store {
	int fd;
	char *path;
	char *new_path;
	uint64_t limit; /* beyond about this size, the oldest samples are dropped; or 0 */
	uint64_t size;
	int error; /* the errno of the write that failed; nothing is stored after that */
	bool has_dropped;

	/* The segment that is being written. */
	uint32_t segment;
	uint64_t segment_start;
	struct intern functions;
	struct intern stacks;

	/* What is still to be written: whole records, and the strings of one more. */
	byte_array records;
	byte_array new_stacks;
	byte_array samples;
	uint64_t last_ticks;
};

bool store_open(struct store *store, const char *directory, const char *run_folder, uint64_t limit,
		struct error *error);
void store_close(struct store *store);

void store_add(struct store *store, struct task *task, uint64_t ticks, const struct stack *stack);

/* Describes a thread anew if it has changed since its samples were added. */
void store_update(struct store *store, struct task *task);

/* With what has yet to be written. */
uint64_t store_size(const struct store *store);

void store_flush(struct store *store);
