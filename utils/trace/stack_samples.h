/*
 * The stack samples of record --sample: for each thread, the native stack that it was in each time
 * that it had used trace->stack_sampling.period of CPU time.
 *
 * A stack holds what ran inside the traced frame that was open at the sample's time. The
 * interpreter's functions between the two are left out, and xtrace's own. A sample without a stack
 * is therefore the traced frame's own time.
 */
#pragma once

#include "utils/format/stack_sample.h"
#include "utils/trace/trace.h"

/* Strings belong to the trace. */
struct sampled_function {
	const char *name;   /* as a traced native function's */
	const char *binary; /* its path, or "" */
	const char *module; /* the file name in that path */
	enum stack_naming naming;
};

/* A function and its callers. Equal stacks have one index, which is above their caller's. */
struct sampled_stack {
	uint32_t caller;   /* an index in `stacks`; 0 for the outermost function */
	uint32_t function; /* an index in `functions` */
	uint32_t depth;	   /* from 1 to STACK_SAMPLE_MAX_DEPTH */
};

struct stack_sample {
	uint64_t ticks;	 /* recording_time() turns them into a walk's time */
	uint32_t cpu;	 /* the nanoseconds of CPU time that it stands for */
	uint32_t stack;	 /* an index in `stacks`, or 0 if it has no function */
	uint8_t end;	 /* enum stack_end */
	bool in_kernel;	 /* in a system call or a page fault, of the stack's innermost function */
	bool in_runtime; /* in xtrace's own code, whose time net times leave out; no stack */
};

struct sampled_thread {
	const struct recording *recording;
	const struct thread *thread;   /* NULL if it made no traced call */
	const struct process *process; /* NULL if that is not traced */
	int32_t pid;		       /* these two are those of the recorder's PID namespace */
	int32_t tid;
	const char *name; /* the kernel's, which a new thread takes from its creator */
	ARRAY(struct stack_sample) samples; /* in time order; at least one */
};

struct stack_samples {
	ARRAY(struct sampled_function) functions;
	ARRAY(struct sampled_stack) stacks;   /* the first stands for none */
	ARRAY(struct sampled_thread) threads; /* no two have the same `thread` */
};

/*
 * Reads all that the trace has, which is nothing without --sample. Damage becomes a gap of the
 * trace. Free the result before the trace is closed.
 */
struct stack_samples *stack_samples_load(struct trace *trace);
void stack_samples_free(struct stack_samples *samples);

/*
 * How many of a stack's outer functions to leave out beneath a traced function. The recorder keeps
 * a native function that is itself traced, and with -finstrument-functions its callers too.
 */
uint32_t stack_samples_overlap(const struct stack_samples *samples, uint32_t stack,
			       const struct function *traced);
