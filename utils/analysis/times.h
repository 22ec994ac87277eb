/*
 * Which times a view shows, how far each figure can be trusted, and the words that tell its reader.
 * doc/times.md explains these things to users.
 */
#pragma once

#include "utils/analysis/counts.h"
#include "utils/base/json.h"
#include "utils/base/units.h"

/* Times are in nanoseconds. A zeroed one stands for exact times, as they were recorded. */
struct times {
	bool is_net;
	uint64_t total;	 /* of all that the view shows, and net if `is_net` */
	uint64_t tracer; /* what net times take off that */
	struct sampling sampling;
	bool has_end;			     /* without this, `sampling` may be out of date */
	const struct stack_sampling *stacks; /* NULL unless the view has sampled frames */
};

static inline struct times times_of(const struct trace *trace, bool is_net, uint64_t total,
				    uint64_t tracer)
{
	return (struct times){ is_net,	       total,
			       tracer,	       trace->sampling,
			       trace->has_end, trace->sampled ? &trace->stack_sampling : NULL };
}

/* For a view that adds nothing up, or uses times_add(). */
static inline struct times times_recorded(const struct trace *trace)
{
	return times_of(trace, false, 0, 0);
}

static inline void times_add(struct times *times, const struct walk_event *event)
{
	if (event->flags & WALK_EXIT) {
		times->total += event->self;
		times->tracer += event->self_tracer;
	}
}

/* For a timeline. A trace without weights shows no stretches, as in the release that made it. */
void times_keep_stretches(struct walk *walk, const struct trace *trace);

static inline const char *times_name(bool is_net)
{
	return is_net ? "net" : "recorded";
}

/* In the rest, `time` is a figure of the view, and `tracer` is what net times take off it. */

static inline uint64_t times_net(const struct times *times, uint64_t time, uint64_t tracer)
{
	return times->is_net ? time : time > tracer ? time - tracer : 0;
}

static inline bool times_are_estimated(const struct times *times)
{
	const struct sampling *sampling = &times->sampling;

	return sampling->period && (sampling->time || sampling->misses || !times->has_end);
}

/* Whether the figure is mostly correction, or rests on too few samples. */
bool times_is_rough(const struct times *times, uint64_t time, uint64_t tracer);

/* The same for a figure of one call among those of these counts, such as their median. */
bool times_call_is_rough(const struct times *times, const struct counts *counts, uint64_t time);

/* A time up to this rests on too few samples. It is 0 unless times are estimated. */
uint64_t times_rough_limit(const struct times *times);

/* A figure of one of two traces that are compared. */
struct compared_time {
	const struct times *times;
	uint64_t time;
	uint64_t tracer;
};

/* Whether the longer of the two is rough, or sampling alone could have made the change. */
bool times_change_is_rough(struct compared_time before, struct compared_time after);

/* The time of a single call says nothing below this. It is 0 unless times are estimated. */
uint64_t times_resolution(const struct times *times);

/* What to show in place of such a time, as in "<1 ms". */
struct units_text times_unresolved(const struct times *times);

/*
 * These write as units_format_time() does, with the mark if `is_rough`, and return whether it is
 * there. The second is for the time of a single call.
 */
bool times_format(char *text, uint64_t time, bool is_rough);
bool times_format_call(const struct times *times, char *text, uint64_t time, bool is_rough);

/* Sentences for the reader, without a full stop. They have no text from the trace. */
struct times_notes {
	size_t count;
	char items[16][192];
};

/* Takes its text as printf() does. */
#define times_add_note(notes, ...)                                                                 \
	snprintf((notes)->items[(notes)->count++], sizeof(*(notes)->items), __VA_ARGS__)

/* How much was taken off, the next function's notes, and what sampled frames are. */
struct times_notes times_notes(const struct times *times);

/* What is estimated, and what went wrong with the samples. */
struct times_notes times_clock_notes(const struct times *times);

/* Such as "12.000 ms (30%)": what was taken off, and its share of the recorded time. */
struct times_cost {
	char text[48];
};

struct times_cost times_cost(const struct times *times);

/* What a timeline calls a stretch of the runtime's own work. */
#define TIMES_TRACER_NAME "<xtrace>"
#define TIMES_TRACER_KIND "tracer"

/* What follows a total that has inherited time (see counts.h), and the note that explains it. */
#define TIMES_INHERITED "*"
#define TIMES_INHERITED_NOTE                                                                       \
	TIMES_INHERITED " marks a total with inherited time, which is in no call: the frame went " \
			"on in a forked process, or was open when recording began"

#define TIMES_NET_NOTE "Net times: the tracer's cost is taken off, "
#define TIMES_MIXED_NOTE                                                                           \
	"only one of the traces knows the tracer's cost, so the times of both are as recorded"

/* What the mark of a rough figure means. */
const char *times_legend(const struct times *times);

/* The figures of the sampled clock as an object, or null for another clock. */
void times_json_sampling(struct json *json, const char *key, const struct times *times);

/* For a sampled clock, the members "estimated" and "sampling". Otherwise none. */
void times_json_clock(struct json *json, const struct times *times);

/* The members "times" and "tracer_ns". */
void times_json(struct json *json, const struct times *times);
