/*
 * The records of record --sample. The file of stack samples is a log that consists of segments.
 * Each segment names all the functions, stacks and threads that its samples use.
 */
#pragma once

#define STACK_SAMPLE_MAX_PERIOD 1000000000u /* nanoseconds */
#define STACK_SAMPLE_MAX_DEPTH 1024u

/*
 * A process tells the recorder of start() and stop() by the protection of a page of this size among
 * the runtime's data: PROT_READ if it is started, PROT_NONE if it is stopped, and PROT_WRITE if it
 * follows the control file. The kernel reports that in order with the samples.
 */
#define STACK_SIGN_SIZE 65536u /* whole pages, of any size */

/* LOG_STACK_SAMPLING, in the header. The last holds. */
enum {
	STACK_SAMPLING_PERIOD,	   /* the nanoseconds of CPU time that a sample stands for */
	STACK_SAMPLING_HAS_KERNEL, /* time in the kernel counts too */
	STACK_SAMPLING_SIZE	   /* of the file, once it is finished; else 0 */
};

/* LOG_STACK_SEGMENT has no fields. After it, functions and stacks are numbered from 1 again. */

/* LOG_STACK_FUNCTION: the segment's next function. */
enum {
	STACK_FUNCTION_NAMING /* enum stack_naming */
};
enum {
	STACK_FUNCTION_NAME,
	STACK_FUNCTION_BINARY /* its path; empty for code that was made at run time */
};
enum stack_naming {
	STACK_NAMED_BY_SYMBOL,
	STACK_NAMED_BY_ADDRESS, /* "libz.so.1+0x3e40", or the binary's name alone */
	STACK_NAMED_AS_JIT,	/* by a perf map file, or else STACK_JIT_NAME */
};

#define STACK_JIT_NAME "[jit]"

/*
 * LOG_STACK_THREAD: a thread of one process image. A later record with the same KEY replaces it.
 * PID and TID are those of the recorder's PID namespace. RING and PROCESS are the numbers of the
 * ring and of the log that the thread and its process were seen to map, or 0. INNER_TID is the
 * tid in its own namespace, or 0 if it was gone before that could be read.
 */
enum {
	STACK_THREAD_KEY,
	STACK_THREAD_PID,
	STACK_THREAD_TID,
	STACK_THREAD_RING,
	STACK_THREAD_PROCESS,
	STACK_THREAD_INNER_TID
};
enum {
	STACK_THREAD_NAME
};

/*
 * LOG_STACK_SAMPLES has two strings of varints. STACKS has two for each of the segment's next
 * stacks: its caller's stack or 0, and its innermost function. SAMPLES has four for each sample:
 * the zigzagged difference of its ticks from those before, its thread's key, its stack or 0, and
 * its enum stack_end with the flags.
 */
enum {
	STACK_SAMPLES_STACKS,
	STACK_SAMPLES_SAMPLES
};

/* What is beyond a stack's outermost function. */
enum stack_end {
	STACK_ENDS_AT_FRAME, /* a traced native frame, or the interpreter */
	STACK_ENDS_AT_ROOT,  /* nothing: it is the thread's first function */
	STACK_IS_CUT_OFF,    /* functions that could not be found */
};

#define STACK_END_MASK 3u
#define STACK_IN_KERNEL 4u
#define STACK_IN_RUNTIME 8u
