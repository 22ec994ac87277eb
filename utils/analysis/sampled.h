/*
 * Sampled frames: what the stack samples of record --sample add to a call tree.
 *
 * Each sample has a host, the traced call that it worked for. That is the frame that was open in
 * its thread, or else the call of another thread that was clearly waiting for it. A tree is first
 * added up without samples, and each of its nodes then gives some of its self time to the sampled
 * frames beneath it. So no traced total changes. Work without a host lies beneath <unattributed>.
 *
 *   sampled.c            loads the samples
 *   sampled_stacks.c     their functions, and the frames that are shown of each stack
 *   sampled_names.c      short names for C++ and Rust
 *   sampled_stretches.c  which frame was innermost at each sample
 *   sampled_hosts.c      the hosts of threads without traced calls
 *   sampled_graft.c      adds the frames to a tree
 *   sampled_rows.c       and to statistics
 */
#pragma once

#include "utils/analysis/tree.h"

#define SAMPLED_NO_HOST UINT32_MAX

/* Times are a walk's, in nanoseconds. */
struct sample {
	uint64_t time;
	uint32_t process; /* its actor's number */
	uint32_t cpu;
	uint32_t wall;	  /* its part of the host's time: less than `cpu` if others ran beside it */
	uint32_t thread;  /* an index in `threads` */
	uint32_t host;	  /* an index in trace->threads, or SAMPLED_NO_HOST */
	uint32_t context; /* in `contexts`: the host's open frames */
	uint32_t stack;	  /* in `stacks`: the frames beneath those, if any */
	uint32_t recorded; /* its stack as stack_samples.h has it */
	bool is_beside;	   /* its own thread had no open frame */
	bool is_spinning;  /* a pool's runtime was waiting, or looking for work */
	bool is_cut_off;
	bool is_tracer;
};

/* A thread that has samples. */
struct sample_thread {
	struct thread thread; /* only its identity, actors, name, recording and process */
	uint32_t traced;      /* its index in trace->threads, or SAMPLED_NO_HOST */
	uint32_t function;    /* such as <thread polars-*>, which the threads of a pool share */
};

struct sampled {
	ARRAY(struct sample) samples; /* by process, and then by time */
	ARRAY(struct sample_thread) threads;
	struct tree contexts; /* these two have no counts */
	struct tree stacks;
	uint32_t unattributed; /* the function */

	/* By function: its name says little about the work, as memcpy's or an address does. */
	ARRAY(bool) is_vague;
};

/*
 * Sets trace->sampled if the trace has samples, and adds their functions to it. From then on, trees
 * and statistics have sampled frames. With `all_frames`, they keep the plumbing of thread pools.
 */
void sampled_load(struct trace *trace, bool all_frames);
void sampled_free(struct trace *trace);

/* Where a sample went in a tree. */
struct grafted {
	uint32_t anchor; /* the traced node, or TREE_ROOT */
	uint32_t
		node; /* its innermost frame that is shown; TREE_ROOT if the filters leave it out */
	uint32_t time; /* what it took from the anchor's self time */
};

/*
 * Adds the sampled frames to a tree that has been added up with this filter. Returns an item for
 * each sample, malloc'd, or NULL if none are loaded. A sample whose host has no node in the tree is
 * left out.
 */
struct grafted *sampled_graft(struct tree *tree, struct trace *trace, const struct filter *filter,
			      bool is_by_site);

static inline bool function_is_sampled(const struct function *function)
{
	return function->kind == FUNCTION_KIND_SAMPLED;
}

/* Stands in place of a sampled frame's calls. */
#define SAMPLED_MARK "sampled"
