/* What each thread and each asyncio task is doing at one moment, from a process or from a trace. */
#pragma once

#include <sys/types.h>

#include "utils/trace/filter.h"

/* What a trace logs of a Python function. */
struct stack_function {
	const char *module;
	const char *qualname;
	uint32_t line;
	enum awaits awaits;
};

struct stack_frame {
	const char *name;
	const char *file; /* of native code without DWARF: its binary */
	uint32_t line;	  /* 0 if it is not known */
	enum function_kind kind;

	/* Of a Python frame in a process. */
	uint64_t address;
	struct stack_function function;

	/* In a trace. */
	uint64_t open;	    /* nanoseconds since the call began */
	bool is_inherited;  /* it began earlier than the trace shows, so `open` is too short */
	bool is_definition; /* `line` is where the function begins */
};

/* Innermost first. */
typedef ARRAY(struct stack_frame) stack_frames;

struct stack_thread {
	int32_t pid;
	int32_t tid;
	int32_t inner_tid; /* in the process's own PID namespace */
	const char *name;
	const char *state;
	const char *lack; /* what the frames lack and why, or NULL */
	stack_frames frames;

	const struct thread *recorded; /* in a trace */
	uint64_t quiet;		       /* there, the nanoseconds since its last event */
};

struct stack_task {
	const char *name;
	const char *state;
	int32_t pid;
	int32_t tid; /* of the thread that is running it, or 0 */
	stack_frames frames;
	number_array awaits; /* indexes of tasks */
};

/* Starts zeroed. */
struct stacks {
	const struct trace *trace; /* or NULL, and then the next three are set */
	int32_t pid;
	const char *command;
	const char *python; /* the version, or NULL */
	uint64_t moment;    /* in a trace: the time that is shown, or 0 for its end */

	ARRAY(struct stack_thread) threads;
	ARRAY(struct stack_task) tasks;
	string_array lacks; /* of the whole, each with its cause */
	struct intern strings;
};

struct stacks_options {
	bool all_frames;  /* with the interpreter's native frames, and xtrace's own */
	bool no_stop;	  /* not even a running thread is stopped */
	bool python_only; /* no native frames, and no tasks */
};

/* Reads a running process. Nothing is loaded into it, and no blocked thread is woken. */
bool stacks_of_process(struct stacks *stacks, pid_t pid, const struct stacks_options *options,
		       struct error *error);

/* The frames that are open at the end of the trace, or of the filter's range. */
void stacks_of_trace(struct stacks *stacks, struct trace *trace, const struct filter *filter);

/* A formatted string that lasts as long as `stacks`. */
#define stacks_format(stacks, ...) stacks_keep((stacks), memory_format(__VA_ARGS__))

/* The same for a malloc'd string, which it frees. */
const char *stacks_keep(struct stacks *stacks, char *text);

void stacks_free(struct stacks *stacks);
