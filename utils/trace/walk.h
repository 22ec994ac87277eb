/*
 * The one walk. It turns a trace into entries and exits that are balanced in every thread, and it
 * alone knows about filters, fork, unfinished calls, lost events and self time.
 *
 * If the filter has `awaits`, the walk gives the logical tree, which logical.h describes. It then
 * goes by thread, and has no waits.
 *
 * A walk only reads its trace, so several can run at the same time, each in its own thread.
 */
#pragma once

#include "utils/trace/filter.h"
#include "utils/trace/values.h"

enum walk_flag {
	WALK_EXIT = 1,
	WALK_LEAF = 2, /* an entry that its own exit follows at once, or that exit */

	/* How the frame began. Its exit has these too. */
	WALK_INHERITED = 4, /* before its thread's events do */
	WALK_RESUME = 8,
	WALK_CUT_START = 16, /* before the time range */

	/* How it ended. A leaf's entry has these too. */
	WALK_SUSPEND = 32,
	WALK_RAISED = 64,
	WALK_UNFINISHED = 128,
	WALK_CUT_END = 256, /* after the time range */

	/* In an exit: it is an await, or the innermost frame around one that a filter leaves out.
	 */
	WALK_HAS_AWAIT = 1 << 23,

	WALK_MARK = 512,  /* neither an entry nor an exit; only after walk_keep_marks() */
	WALK_WAIT = 1024, /* with WALK_MARK, but without a text; only after walk_keep_waits() */

	/* With WALK_MARK, but without a text: a long stretch of the runtime's own work. */
	WALK_TRACER = 2048,    /* only after walk_keep_tracer() */
	WALK_PAYMENT = 4096,   /* with WALK_MARK; see walk_keep_payments() */
	WALK_ELSEWHERE = 8192, /* see parts.h */

	/* With WALK_MARK, but without a text; see walk_keep_lines(). */
	WALK_LINE = 1 << 24,
	WALK_LINE_ENTRY = 1 << 25,
};

/* A frame that began with none of these is a call. */
#define WALK_NOT_A_CALL (WALK_INHERITED | WALK_RESUME | WALK_CUT_START)

/*
 * Times are in nanoseconds. `time` is always as recorded. A frame's `duration` and `self` are net
 * if the filter says so, and `tracer` and `self_tracer` are what net times take off them. A wait
 * or a stretch ends by the next event.
 */
struct walk_event {
	uint64_t time;
	uint64_t duration; /* in an exit, a leaf's entry, a wait and a stretch of the tracer's */
	union {
		uint64_t self;	  /* in an exit: the duration less that of the frames shown in it */
		const char *text; /* in a mark */
		uint64_t line;	  /* see walk_keep_lines() */
		uint64_t off;	  /* in a wait: its time off the CPU, within the time range */
	};
	uint64_t tracer;
	union {
		uint64_t self_tracer;
		uint64_t generator; /* see walk_keep_lines() */
	};
	union {
		uint32_t function; /* an index in trace->functions */
		uint32_t wait;	   /* in a wait: its index for the source */
		uint32_t logged;   /* in a mark with a text: not 0 for a record; see logged.h */
	};
	uint32_t depth; /* 0 for an outermost frame */
	uint32_t flags;
	/*
	 * 0, or after lanes_load(), 1 + an index in trace->lanes. A lane's frames are balanced
	 * among themselves too. They lie inside those of the thread that runs it, and all that they
	 * call is in the lane.
	 */
	uint32_t lane;
	uint32_t site; /* in an entry and an exit: an index in trace->sites, or 0 */
};

_Static_assert(sizeof(struct walk_event) <= 64, "an event fits in a cache line");

/* Some consecutive events of one thread, valid until the next batch. */
struct walk_batch {
	const struct thread *thread;
	const struct thread
		*runner; /* the same; with `awaits`, the one that it handed the work to */
	uint32_t strand; /* after walk_keep_strands(): a number for the task or the job, or the
			    thread */
	const struct walk_event *events;
	size_t count;

	/* After walk_keep_values(), if the trace has any: those of each event's frame, or NULL. */
	struct values *const *values;
	void *frames; /* see walk_frame() */
};

enum walk_order {
	WALK_BY_THREAD, /* all of one thread, then all of the next: the faster */
	WALK_BY_TIME,
};

/* A stretch in which a thread was off the CPU for `off` nanoseconds. With 0, it is left out. */
struct walk_wait {
	uint64_t start;
	uint64_t end;
	uint64_t off;
	bool is_spread; /* it is not known where in the stretch */
};

/* Gives a thread's waits by index, in time order and not overlapping. False after the last. */
typedef bool walk_wait_source(const void *context, const struct thread *thread, uint32_t index,
			      struct walk_wait *wait);

struct walk;

struct walk *walk_new(const struct trace *trace, const struct filter *filter,
		      enum walk_order order);

/* Call these before the first batch. */
void walk_keep_marks(struct walk *walk);
void walk_keep_strands(struct walk *walk); /* with `awaits`, a batch then has only one */
void walk_keep_values(struct walk *walk);
void walk_keep_imports(struct walk *walk); /* as that, in any trace; see NAME_IMPORTER */
void walk_keep_frames(struct walk *walk, size_t size); /* see walk_frame() */

/*
 * The filters treat a wait, or a stretch of the tracer's, as they would a call of a function that
 * no pattern matches. The two never overlap: a stretch is given in pieces around the waits in it.
 */
void walk_keep_waits(struct walk *walk, walk_wait_source *source, const void *context);
void walk_keep_tracer(struct walk *walk, uint64_t shortest);

/*
 * For a walk without filters. Gives each interval between two events from which net times take
 * something, with its recorded `duration`, and what they take as `tracer`. A trace without weights
 * is then priced by its recording's `costs`.
 */
void walk_keep_payments(struct walk *walk);

/*
 * For record --lines. A WALK_LINE says that a `line` begins. A WALK_LINE_ENTRY follows the entry of
 * a frame that has lines, with the fields of struct line_entry. Each has the function and the depth
 * of its frame, and that frame's `duration` and `tracer` so far. Such frames are shown even if they
 * are shorter than the threshold.
 */
void walk_keep_lines(struct walk *walk);

/*
 * If the trace's heap is loaded, walk_heap() then gives an exit's bytes. As with time, those of a
 * frame that is not shown are its caller's own. What a thread allocates without an open frame is in
 * frames of HEAP_OUTSIDE, which are no calls and take no time.
 */
void walk_keep_heap(struct walk *walk);

/*
 * After that, this adds each retained block to `kept`. An exit's `last_kept` begins the list of its
 * own, which lacks those of the short calls that -t hides.
 */
void walk_keep_retained(struct walk *walk, heap_kept_array *kept);

bool walk_next(struct walk *walk, struct walk_batch *batch);

#define walk_for_each(event, batch)                                                                \
	for (const struct walk_event *(event) = (batch)->events,                                   \
				     *event##_end = (event) + (batch)->count;                      \
	     (event) < event##_end; (event)++)

/* Whether the filter lets the thread through. Also narrows `*from` and `*to` to the time range. */
bool walk_covers(const struct walk *walk, const struct thread *thread, uint64_t *from,
		 uint64_t *to);

/* Frees the walk, and adds to `gaps` any damage that it has met. */
void walk_end(struct walk *walk, struct gaps *gaps);

/*
 * After walk_keep_frames(), the walk keeps a stack for each thread, with an item of the consumer's
 * own type for each open frame. This is the address of the event's item, until the next batch. The
 * consumer fills it in at the entry, and finds it again at the exit. The item at [-1] is the
 * caller's. Outermost frames have one there too, which starts zeroed.
 */
#define walk_frame(type, batch, event) ((type *)(batch)->frames + 1 + (event)->depth)

static inline const struct values *walk_values(const struct walk_batch *batch,
					       const struct walk_event *event)
{
	return batch->values ? batch->values[event - batch->events] : NULL;
}

static inline struct heap_counts walk_heap(const struct walk_batch *batch,
					   const struct walk_event *exit)
{
	const struct values *values = walk_values(batch, exit);

	return values ? values->heap : (struct heap_counts){ 0 };
}
