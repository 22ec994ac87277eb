/* The sampled functions, and the frames that are shown of a recorded stack. For sampled*.c alone.
 */
#pragma once

#include "utils/analysis/sampled.h"
#include "utils/base/map.h"
#include "utils/trace/stack_samples.h"

enum stack_trait {
	STACK_COMMON = 1,   /* it is in a binary that all code uses, such as libc */
	STACK_PLUMBING = 2, /* it only starts threads and hands out work */
	STACK_SPINS = 4,    /* its own time goes on waiting for work or for other workers */
};

/* Beside a function of stack_samples.h. */
struct stack_function {
	uint32_t function;  /* an index in trace->functions */
	const char *binary; /* its file name, from trace->strings, so that equal ones are one */
	unsigned traits;
};

struct sampled_stacks {
	struct trace *trace;
	struct sampled *sampled;
	struct stack_samples *recorded;
	struct stack_function *functions;
	bool all_frames;
	MAP(uint32_t) by_name; /* indexes in trace->functions */
	MAP(uint32_t) shown;   /* nodes in sampled->stacks, by all that they are made from */
};

/* Reads the samples' file, and adds its functions to the trace. */
void sampled_stacks_init(struct sampled_stacks *stacks, struct trace *trace,
			 struct sampled *sampled, bool all_frames);
void sampled_stacks_free(struct sampled_stacks *stacks);

/* The function that stands for a thread, and for the others of its pool. */
uint32_t sampled_stacks_name_thread(struct sampled_stacks *stacks,
				    const struct sampled_thread *thread);

/* Sets `stack` and `is_spinning`, for a sample that has its host. */
void sampled_stacks_show(struct sampled_stacks *stacks, struct sample *sample);

static inline const struct stack_function *sampled_stacks_at(const struct sampled_stacks *stacks,
							     uint32_t recorded)
{
	return &stacks->functions[stacks->recorded->stacks.items[recorded].function];
}

/* Goes from a recorded stack's innermost function outwards. */
#define sampled_stacks_for_each(at, its_stacks, innermost)                                         \
	for (uint32_t at = (innermost); (at);                                                      \
	     (at) = (its_stacks)->recorded->stacks.items[at].caller)
