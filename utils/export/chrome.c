/* Chrome's Trace Event JSON. A lane is a thread of its own there. */
#include <inttypes.h>

#include "utils/export/timeline.h"

/* Of an entry: its name and category, and the start of its arguments. */
struct description {
	char *text;
	size_t length;
	bool has_arguments;
	uint32_t index; /* of the frame */
};

struct chrome {
	struct output *out;
	const struct trace *trace;
	struct description *frames; /* by timeline_slot() */
};

/* A JSON string, malloc'd. Perfetto rejects the whole file if one ends in an escaped backslash. */
static char *quote(const char *text)
{
	char *plain = text_escape(text, TEXT_JSON);

	if (!*text || text[strlen(text) - 1] != '\\')
		return plain;

	char *safe = memory_format("%.*su005c\"", (int)strlen(plain) - 2, plain);

	free(plain);
	return safe;
}

static void put_text(struct output *out, const char *text)
{
	char *quoted = quote(text);

	output_string(out, quoted);
	free(quoted);
}

static void put_ids(struct output *out, const struct timeline_track *track)
{
	output_string(out, ",\"pid\":");
	output_number(out, (uint32_t)track->thread->of_process.unique_id);
	output_string(out, ",\"tid\":");
	output_number(out, (uint32_t)track->tid);
}

static void open_event(struct output *out, const struct timeline_track *track, char phase,
		       uint64_t time)
{
	output_string(out, ",\n{\"ph\":\"");
	*output_claim(out, 1) = phase;
	output_string(out, "\",\"ts\":");
	output_number(out, time / 1000);

	char *fraction = output_claim(out, 4);

	fraction[0] = '.';
	for (int i = 3; i; i--, time /= 10)
		fraction[i] = (char)('0' + time % 10);
	put_ids(out, track);
}

static void put_name(struct output *out, const struct timeline_track *track, const char *before,
		     const char *key, const char *name)
{
	output_format(out, "%s\n{\"ph\":\"M\",\"name\":\"%s\"", before, key);
	put_ids(out, track);
	output_string(out, ",\"args\":{\"name\":");
	put_text(out, name);
	output_string(out, "}}");
}

static void begin_track(void *context, const struct timeline_track *track)
{
	struct chrome *chrome = context;

	if (track->begins_process) {
		char *title = timeline_process_title(track);

		put_name(chrome->out, track, track->number ? "," : "", "process_name", title);
		free(title);
	}
	put_name(chrome->out, track, ",", "thread_name", track->name);
}

static struct description describe(const struct trace *trace, uint32_t index)
{
	struct timeline_frame frame = timeline_frame(trace, index);
	char *name = quote(frame.name), *file = quote(frame.file);
	char *arguments = memory_format(",\"args\":{\"file\":%s,\"line\":%u", file, frame.line);
	char *text = memory_format(",\"cat\":\"%s\",\"name\":%s%s", frame.category, name,
				   *frame.file ? arguments : "");

	free(arguments);
	free(file);
	free(name);
	return (struct description){ text, strlen(text), *frame.file != '\0', index };
}

/* Returns whether it has opened the event's arguments too. */
static inline bool open_edge(struct chrome *chrome, const struct timeline_track *track,
			     uint64_t time, uint32_t index, uint32_t flags)
{
	struct output *out = chrome->out;
	struct description *frame = &chrome->frames[timeline_slot(chrome->trace, index)];
	bool has_arguments = false;

	open_event(out, track, flags & WALK_EXIT ? 'E' : 'B', time);
	if (!(flags & WALK_EXIT)) {
		if (!frame->text || frame->index != index) {
			free(frame->text);
			*frame = describe(chrome->trace, index);
		}
		output_bytes(out, frame->text, frame->length);
		has_arguments = frame->has_arguments;
	}
	for (size_t i = 0; (flags & ~(uint32_t)WALK_EXIT) && timeline_flags[i].flag; i++) {
		if (!(flags & timeline_flags[i].flag))
			continue;
		output_string(out, has_arguments ? ",\"" : ",\"args\":{\"");
		output_string(out, timeline_flags[i].name);
		output_string(out, "\":true");
		has_arguments = true;
	}
	return has_arguments;
}

static void write_edge(void *context, const struct timeline_track *track, uint64_t time,
		       uint32_t index, uint32_t flags)
{
	struct chrome *chrome = context;

	output_bytes(chrome->out, "}}", 1 + open_edge(chrome, track, time, index, flags));
}

static void write_valued_edge(void *context, const struct timeline_track *track, uint64_t time,
			      uint32_t index, uint32_t flags, const struct timeline_values *values)
{
	struct chrome *chrome = context;
	struct output *out = chrome->out;

	output_string(out, open_edge(chrome, track, time, index, flags) ? "," : ",\"args\":{");
	if (flags & WALK_EXIT) {
		output_string(out, "\"retval\":");
		put_text(out, values->items->text);
		output_string(out, "}}");
		return;
	}
	for (size_t i = 0; i < values->count; i++) {
		output_string(out, i ? "," : "\"args\":{");
		put_text(out, values->items[i].name);
		output_string(out, ":");
		put_text(out, values->items[i].text);
	}
	output_string(out, "}}}");
}

static void write_mark(void *context, const struct timeline_track *track, uint64_t time,
		       const char *text)
{
	struct chrome *chrome = context;

	open_event(chrome->out, track, 'i', time);
	output_string(chrome->out, ",\"s\":\"t\",\"cat\":\"mark\",\"name\":");
	put_text(chrome->out, text);
	output_string(chrome->out, "}");
}

/* A slice that takes no time, since an instant cannot have an arrow. */
static void put_arrow_end(struct output *out, const struct timeline_track *track, uint64_t time,
			  uint64_t arrow, bool is_start)
{
	open_event(out, track, 'X', time);
	output_format(out,
		      ",\"dur\":0,\"cat\":\"" TIMELINE_WAKE_CATEGORY "\",\"name\":\"%s\","
		      "\"bind_id\":\"0x%" PRIx64 "\",\"flow_%s\":true}",
		      is_start ? TIMELINE_WAKES : TIMELINE_WOKEN, arrow, is_start ? "out" : "in");
}

static void write_wait(void *context, const struct timeline_track *track,
		       const struct timeline_wait *wait)
{
	struct output *out = ((struct chrome *)context)->out;
	const struct shown_wait *shown = &wait->shown;

	open_event(out, track, 'B', wait->start);
	output_format(out,
		      ",\"cat\":\"" TIMELINE_WAIT_CATEGORY "\",\"name\":\"%s\",\"args\":{"
		      "\"reason\":\"%s\",\"state\":\"%s\",\"off_cpu_ns\":%" PRIu64,
		      wait->name, shown->reason->key, wait_state_keys[shown->reason->state],
		      wait->off);
	if (shown->waker)
		output_format(out, ",\"waker_pid\":%u,\"waker_tid\":%u",
			      (uint32_t)shown->waker->of_process.unique_id,
			      (uint32_t)shown->waker->of_thread.unique_id);
	if (shown->wait->timed_out)
		output_string(out, ",\"timed_out\":true");
	if (shown->wait->is_spread)
		output_string(out, ",\"approximate\":true");
	for (const struct timeline_flag *flag = timeline_flags; flag->flag; flag++)
		if (wait->flags & flag->flag)
			output_format(out, ",\"%s\":true", flag->name);
	output_string(out, "}}");
	if (wait->arrow)
		put_arrow_end(out, track, wait->end, wait->arrow, false);
	open_event(out, track, 'E', wait->end);
	output_string(out, "}");
}

static void start_arrow(void *context, const struct timeline_track *track, uint64_t time,
			uint64_t arrow)
{
	put_arrow_end(((struct chrome *)context)->out, track, time, arrow, true);
}

static void write_chrome(struct export_job *job)
{
	static const struct timeline_writer writer = { begin_track,	  write_edge, write_mark,
						       write_valued_edge, write_wait, start_arrow };
	size_t count = timeline_slot_count(job->trace);
	struct chrome chrome = { job->out, job->trace,
				 memory_zeroed(count, sizeof(*chrome.frames)) };

	output_string(job->out, "{\"traceEvents\":[");
	timeline_write(job, &writer, &chrome);
	output_string(job->out, "],\n\"displayTimeUnit\":\"ns\"}\n");
	for (size_t i = 0; i < count; i++)
		free(chrome.frames[i].text);
	free(chrome.frames);
}

const struct export_format chrome_format = {
	.shape = EXPORT_TIMELINE,
	.file_names = "!(*.speedscope).json",
	.write_timeline = write_chrome,
	.viewer = "a viewer of Chrome's JSON",
	.most_bytes = 256000000,
	.most_levels = 255,
};
