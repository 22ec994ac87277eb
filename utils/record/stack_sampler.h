/*
 * The recorder's part of --sample. One thread empties the kernel's small buffers into a queue.
 * Another unwinds and stores the samples, and may take seconds to read a large library's symbols.
 *
 * Only the recorder's main thread may call these functions. They all accept NULL, which stands for
 * a recording without samples.
 */
#pragma once

#include "utils/record/header.h"
#include "utils/record/install.h"

/* With --keep-last, the samples get one part in this many of its size. */
#define STACK_SAMPLER_SHARE 4

struct stack_sampler;

struct stack_sampler_setup {
	const struct record_options *options;
	const struct datadir *datadir;
	const struct install *install;
	struct control *control;
	struct header *header;
};

/*
 * For a process that has yet to exec, or in a block one that is running. If that cannot be sampled,
 * leaves a gap that says why, and returns NULL.
 */
struct stack_sampler *stack_sampler_start(const struct stack_sampler_setup *setup, pid_t pid);

/* The bytes that are stored. */
uint64_t stack_sampler_size(const struct stack_sampler *sampler);

/* Copies all samples so far into a snapshot, and adds to its header. Sets errno. */
bool stack_sampler_copy(struct stack_sampler *sampler, const char *directory,
			struct header *header);

/* Takes no more samples, and stores the rest. */
void stack_sampler_stop(struct stack_sampler *sampler);

/* After that and the last snapshot: adds to the header. */
void stack_sampler_finish(struct stack_sampler *sampler);
void stack_sampler_free(struct stack_sampler *sampler);
