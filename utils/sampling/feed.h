/*
 * The kernel's side of record --sample: perf events on some threads and on all that they start.
 * Each CPU has two buffers, so that a flood of samples cannot push out the news of a library.
 */
#pragma once

#include <sys/types.h>

#include "utils/base/error.h"
#include "utils/base/map.h"
#include "utils/symbols/unwind_step.h"

enum feed_kind {
	FEED_SAMPLE,
	FEED_CODE,	/* an executable mapping */
	FEED_RING,	/* a mapping of the ring `number` */
	FEED_LOG,	/* likewise of a log */
	FEED_SIGN,	/* a mapping that may be one; see STACK_SIGN_SIZE */
	FEED_NAME,	/* `bytes` is the thread's new name */
	FEED_EXEC,	/* likewise, by exec */
	FEED_FORK,	/* the thread or process is new */
	FEED_EXIT,	/* of a thread */
	FEED_LOST_NEWS, /* some events of the kinds from FEED_CODE on are missing */
};

struct feed_mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t device;
	uint64_t inode;
};

struct feed_sign {
	uint64_t address;
	uint32_t protection;
};

struct feed_sample {
	struct registers registers; /* none is known if the kernel gave none */
	uint32_t origin;	    /* the thread whose event this one has inherited */
	bool in_kernel;
};

/* Give it back with feed_release(). */
struct feed_event {
	uint64_t time; /* nanoseconds of CLOCK_MONOTONIC */
	enum feed_kind kind;
	uint32_t pid;
	uint32_t tid;
	union {
		struct feed_sample sample;
		struct feed_mapping mapping;
		uint32_t number;
		struct feed_sign sign;
		struct {
			uint32_t pid;
			uint32_t tid;
		} parent;
	};
	size_t size;
	char bytes[]; /* a terminated path or name, or the stack from its pointer up */
};

typedef ARRAY(struct feed_event *) feed_events;

struct feed_buffer {
	struct perf_event_mmap_page *page;
	size_t size; /* of its data */
	int fd;
	bool was_full; /* and the kernel has not yet said how much it lost */
};

/* Starts zeroed. The caller sets the first two. */
struct feed {
	uint64_t period;      /* nanoseconds of CPU time */
	const char *run_name; /* of the folder that holds the rings and logs */
	bool has_kernel;

	ARRAY(struct feed_buffer) buffers; /* for each CPU, that of news and that of samples */
	ARRAY(int) news_fds;
	ARRAY(int) sample_fds;
	MAP(uint32_t) origins; /* by an event's id */
	struct intern tids;    /* of the threads that have events of their own */
	feed_events spare;  /* with room for a sample; new memory would cost more than unwinding */
	byte_array wrapped; /* a record that wraps around its buffer's end */

	uint64_t lost; /* samples */
	bool was_throttled;
};

/*
 * Watches the threads that a process has now. With `from_exec`, samples begin at its next exec, and
 * otherwise at feed_enable(). A thread or process that is gone is no error.
 */
bool feed_watch(struct feed *feed, pid_t pid, bool from_exec, struct error *error);
void feed_close(struct feed *feed);

/* Starts or stops the samples. News goes on. */
void feed_enable(const struct feed *feed, bool is_on);

/* The nanoseconds in which a busy CPU fills its buffer. */
uint64_t feed_capacity(const struct feed *feed);

/* Adds the events from before a time that has passed, in time order. */
void feed_read(struct feed *feed, uint64_t until, feed_events *events);

void feed_release(struct feed *feed, struct feed_event *event);

/* Whether more samples may be missing than `lost` says. */
bool feed_may_have_lost(const struct feed *feed);
