/* Chrome's Trace Event JSON. A lane is a thread of its own there. */
#include <inttypes.h>

#include "utils/base/json.h"
#include "utils/export/timeline.h"

/* An event is an object in an array in the document. Its arguments are one level deeper. */
#define EVENT_DEPTH 3

struct chrome {
	struct json json;
	const struct trace *trace;
	struct json_memo ids; /* of the latest event's track */
	uint32_t ids_track;
	struct json_memo *frames; /* by timeline_slot(): the name, category and first arguments */
	uint32_t *indexes;	  /* of the frame that is in each slot */
};

static void put_ids(struct chrome *chrome, const struct timeline_track *track)
{
	if (chrome->ids_track != track->number)
		chrome->ids.text.count = 0;
	chrome->ids_track = track->number;
	if (json_repeat(&chrome->json, &chrome->ids))
		return;
	json_number(&chrome->json, "pid", (uint32_t)track->thread->of_process.unique_id);
	json_number(&chrome->json, "tid", (uint32_t)track->tid);
	json_remember(&chrome->json, &chrome->ids);
}

JSON_INLINE struct json *open_event(struct chrome *chrome, const struct timeline_track *track,
				    const char *phase, uint64_t time)
{
	struct json *json = &chrome->json;

	json_open(json, "\n", '{');
	json_word(json, "ph", phase);
	json_number(json, "ts", time / 1000);

	char *fraction = output_claim(json->out, 4);

	fraction[0] = '.';
	for (int i = 3; i; i--, time /= 10)
		fraction[i] = (char)('0' + time % 10);
	put_ids(chrome, track);
	return json;
}

static void open_arguments(struct json *json)
{
	if (json->depth == EVENT_DEPTH)
		json_open(json, "args", '{');
}

static void close_event(struct json *json)
{
	while (json->depth >= EVENT_DEPTH)
		json_close(json);
}

static void put_flags(struct json *json, uint32_t flags)
{
	for (const struct timeline_flag *flag = timeline_flags; flag->flag; flag++) {
		if (flags & flag->flag) {
			open_arguments(json);
			json_bool(json, flag->name, true);
		}
	}
}

static void put_name(struct chrome *chrome, const struct timeline_track *track, const char *key,
		     const char *name)
{
	json_open(&chrome->json, "\n", '{');
	json_word(&chrome->json, "ph", "M");
	json_word(&chrome->json, "name", key);
	put_ids(chrome, track);
	open_arguments(&chrome->json);
	json_string(&chrome->json, "name", name);
	close_event(&chrome->json);
}

static void begin_track(void *context, const struct timeline_track *track)
{
	if (track->begins_process) {
		AUTO_FREE char *title = timeline_process_title(track);

		put_name(context, track, "process_name", title);
	}
	put_name(context, track, "thread_name", track->name);
}

static void put_frame(struct chrome *chrome, uint32_t index)
{
	struct json *json = &chrome->json;
	size_t slot = timeline_slot(chrome->trace, index);

	if (chrome->indexes[slot] != index)
		chrome->frames[slot].text.count = 0;
	chrome->indexes[slot] = index;
	if (json_repeat(json, &chrome->frames[slot]))
		return;

	struct timeline_frame frame = timeline_frame(chrome->trace, index);

	json_word(json, "cat", frame.category);
	json_string(json, "name", frame.name);
	if (*frame.file) {
		open_arguments(json);
		json_string(json, "file", frame.file);
		json_number(json, "line", frame.line);
	}
	json_remember(json, &chrome->frames[slot]);
}

/* `reader` may be NULL. */
static void write_valued_edge(void *context, const struct timeline_track *track, uint64_t time,
			      uint32_t index, uint32_t flags, const struct value_reader *reader)
{
	struct json *json = open_event(context, track, flags & WALK_EXIT ? "E" : "B", time);

	if (!(flags & WALK_EXIT))
		put_frame(context, index);
	if (flags & ~(uint32_t)WALK_EXIT)
		put_flags(json, flags);
	if (reader)
		open_arguments(json);
	if (reader && (flags & WALK_EXIT)) {
		json_string(json, "retval", reader->values.items->text);
	} else if (reader) {
		json_open(json, "args", '{');
		array_for_each(value, &reader->values)
			json_pair(json, value->name, value->text);
	}
	close_event(json);
}

static void write_edge(void *context, const struct timeline_track *track, uint64_t time,
		       uint32_t index, uint32_t flags)
{
	write_valued_edge(context, track, time, index, flags, NULL);
}

static void write_mark(void *context, const struct timeline_track *track, uint64_t time,
		       const char *text)
{
	struct json *json = open_event(context, track, "i", time);

	json_word(json, "s", "t");
	json_word(json, "cat", "mark");
	json_string(json, "name", text);
	close_event(json);
}

/* Not an "X" event: once it has seen one, Perfetto misorders the calls that take no time. */
static void write_stretch(void *context, const struct timeline_track *track, uint64_t start,
			  uint64_t end)
{
	struct json *json = open_event(context, track, "B", start);

	json_word(json, "cat", TIMES_TRACER_KIND);
	json_word(json, "name", TIMES_TRACER_NAME);
	close_event(json);
	close_event(open_event(context, track, "E", end));
}

/* A slice that takes no time, since an instant cannot have an arrow. */
static void put_arrow_end(struct chrome *chrome, const struct timeline_track *track, uint64_t time,
			  uint64_t arrow, bool is_start)
{
	struct json *json = open_event(chrome, track, "X", time);

	json_number(json, "dur", 0);
	json_word(json, "cat", TIMELINE_WAKE_CATEGORY);
	json_word(json, "name", is_start ? TIMELINE_WAKES : TIMELINE_WOKEN);
	json_format(json, "bind_id", "\"0x%" PRIx64 "\"", arrow);
	json_bool(json, is_start ? "flow_out" : "flow_in", true);
	close_event(json);
}

static void write_wait(void *context, const struct timeline_track *track,
		       const struct timeline_wait *wait)
{
	struct json *json = open_event(context, track, "B", wait->start);
	const struct shown_wait *shown = &wait->shown;

	json_word(json, "cat", TIMELINE_WAIT_CATEGORY);
	json_word(json, "name", wait->name);
	open_arguments(json);
	json_word(json, "reason", shown->reason->key);
	json_word(json, "state", wait_state_keys[shown->reason->state]);
	json_number(json, "off_cpu_ns", wait->off);
	if (shown->waker) {
		json_number(json, "waker_pid", (uint32_t)shown->waker->of_process.unique_id);
		json_number(json, "waker_tid", (uint32_t)shown->waker->of_thread.unique_id);
	}
	if (shown->wait->timed_out)
		json_bool(json, "timed_out", true);
	if (shown->wait->is_spread)
		json_bool(json, "approximate", true);
	put_flags(json, wait->flags);
	close_event(json);
	if (wait->arrow)
		put_arrow_end(context, track, wait->end, wait->arrow, false);
	close_event(open_event(context, track, "E", wait->end));
}

static void start_arrow(void *context, const struct timeline_track *track, uint64_t time,
			uint64_t arrow)
{
	put_arrow_end(context, track, time, arrow, true);
}

static void write_curve(void *context, const struct timeline_track *track, unsigned number UNUSED,
			const char *name, const heap_point_array *points)
{
	array_for_each(point, points) {
		struct json *json = open_event(context, track, "C", point->time);

		json_word(json, "name", name);
		open_arguments(json);
		json_number(json, "bytes", point->bytes);
		close_event(json);
	}
}

static void write_chrome(struct export_job *job)
{
	static const struct timeline_writer writer = { begin_track,   write_edge,	 write_mark,
						       write_stretch, write_valued_edge, write_wait,
						       start_arrow,   write_curve };
	size_t count = timeline_slot_count(job->trace);
	struct chrome chrome = {
		/* Perfetto rejects the whole file if a string ends in an escaped backslash. */
		.json = { job->out, .is_compact = true, .spells_last_backslash = true },
		.trace = job->trace,
		.frames = memory_zeroed(count, sizeof(*chrome.frames)),
		.indexes = memory_zeroed(count, sizeof(*chrome.indexes)),
	};

	json_open(&chrome.json, "", '{');
	json_open(&chrome.json, "traceEvents", '[');
	timeline_write(job, &writer, &chrome);
	json_close(&chrome.json);
	json_word(&chrome.json, "\ndisplayTimeUnit", "ns");
	if (job->times.sampling.period) {
		json_open(&chrome.json, "otherData", '{');
		times_json_clock(&chrome.json, &job->times);
	}
	json_finish(&chrome.json);
	json_free_memos(chrome.frames, count);
	free(chrome.indexes);
	free(chrome.ids.text.items);
}

const struct export_format chrome_format = {
	.shape = EXPORT_TIMELINE,
	.has_sizes = true,
	.file_names = "!(*.speedscope|*.firefox).json",
	.write_timeline = write_chrome,
	.viewer = "a viewer of Chrome's JSON",
	.most_bytes = 256000000,
	.most_levels = 255,
};
