/* The sampled processes and threads, as the feed's news tells of them. */
#pragma once

#include "utils/sampling/perf_map.h"

struct code_range {
	uint64_t start;
	uint64_t end;
	uint64_t bias;
	struct object *object; /* NULL for code that was made at run time */
};

/* A process image. Its threads share it. */
struct task_image {
	uint32_t pid;
	uint32_t inner_pid; /* as inner_tid */
	uint32_t log;	    /* its number in the trace, or 0 */
	uint32_t threads;
	bool is_helper;	 /* it is xtrace-helper */
	bool is_started; /* these two by the program itself */
	bool is_stopped;
	time_t born;
	ARRAY(struct code_range) code; /* in address order */
	struct code_range runtime;     /* with the return stubs, which are among its data */
	struct perf_map perf_map;
	uint64_t perf_map_round; /* in which that was last read */
	uint64_t losses;	 /* as in struct tasks, when `code` was last known to be whole */
};

struct task {
	uint32_t tid;
	uint32_t inner_tid; /* in its own PID namespace; 0 before the first sample, or if not known
			     */
	uint32_t key;	    /* in the trace */
	uint32_t ring;	    /* or 0 */
	uint32_t origin;    /* see struct feed_sample; 0 before the first sample */
	char name[16];
	struct task_image *image;

	/* For store.c: the last segment that has described it, and with which log. */
	uint32_t segment;
	uint32_t log;
	bool has_changed;
};

/* Starts zeroed. The caller sets `helper`, and what `objects` needs. */
struct tasks {
	const char *helper; /* its path */
	struct objects objects;
	void *by_tid; /* for tsearch() */
	uint32_t last_key;
	uint64_t losses; /* of news */
};

/* Takes note of an event, and returns its thread. NULL if the event is about none that lives. */
struct task *tasks_take(struct tasks *tasks, const struct feed_event *event);

/* Reads from /proc what a process has that is running already. */
void tasks_add_running(struct tasks *tasks, uint32_t pid);

void tasks_free(struct tasks *tasks);

/* NULL if there is no code at the address. */
const struct code_range *tasks_code_at(const struct task_image *image, uint64_t address);

/* Describes an address in such a range. */
struct place tasks_place(struct tasks *tasks, struct task_image *image,
			 const struct code_range *range, uint64_t address);
